"""Infer keys, links and time columns from names, and check each guess against the values.

A doubtful link is left out, which is safe, and becomes a question. A doubtful time column is an error, because
any choice could leak.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from relpfn.data.columns import ID_WORDS, MOMENT_WORDS, is_id_name, is_saved_index, words
from relpfn.data.dates import NEVER, as_times, to_ticks
from relpfn.data.keys import find_rows, index_keys
from relpfn.data.table import DataError, Table

KEY_WORDS = ID_WORDS | {"code", "no", "nr", "num", "number", "ref", "sku"}
BIRTH_WORDS = {"birth", "birthdate", "birthday", "born", "dob"}
# Dates that are filled in, or overwritten, after a row has come to exist.
LATER_WORDS = {
    *("updated", "update", "modified", "edited", "last", "latest", "final", "end", "ended", "until", "to", "due"),
    *("expires", "expiry", "deleted", "closed", "cancelled", "canceled", "churn", "churned", "death", "resolved"),
    *("shipped", "ship", "delivered", "delivery", "returned", "return", "paid", "required", "completed", "refunded"),
}
START_WORDS = {
    *("created", "creation", "create", "placed", "ordered", "order", "purchase", "purchased", "opened", "issued"),
    *("signup", "signed", "joined", "registered", "registration", "first", "start", "started", "hire", "hired"),
}
TIME_WORDS = MOMENT_WORDS | {"year", "month", "week", "day", "season", "period"}

Stated = dict[str, dict[str, Any]]


def infer_tables(
    frames: Mapping[str, pd.DataFrame], stated: Stated
) -> tuple[dict[str, Table], dict[str, list[str]], list[str]]:
    """The tables, the fields that were inferred for each, and the questions left open."""
    schema = {name: dict(stated[name]) for name in frames}
    questions: list[str] = []
    for name in frames:
        if "primary_key" not in schema[name]:
            schema[name]["primary_key"] = _primary_key(name, frames, stated)
    unlinked = [name for name in frames if "foreign_keys" not in schema[name]]
    untimed = [name for name in frames if "time_column" not in schema[name]]
    keys = {name: entry["primary_key"] for name, entry in schema.items() if entry["primary_key"] and unlinked + untimed}
    indexes = {name: index_keys(frames[name][key], f"{name}.{key}") for name, key in keys.items()}
    for name in unlinked:
        schema[name]["foreign_keys"] = _foreign_keys(name, frames[name], keys, indexes, questions)
    for name in untimed:
        schema[name]["time_column"] = _time_column(name, frames[name], schema)
    for name in untimed:
        _check_against_children(name, frames, schema, indexes)
    inferred = {
        name: [field.replace("_", " ") for field, value in entry.items() if value and field not in stated[name]]
        for name, entry in schema.items()
    }
    return {name: Table(frames[name], **schema[name]) for name in frames}, inferred, questions


def _stem(name: str) -> str:
    """What a table's or a key's name is about: `Categories`, `category_id` and `CATEGORYID` agree."""
    parts = [part for part in words(name) if part not in KEY_WORDS | {"tbl", "dim"}]
    text = "".join(parts)
    if len(words(name)) == 1:
        text = text.removesuffix("id")
    text = {"people": "person", "children": "child"}.get(text, text)
    return text.rstrip("s").removesuffix("e").rstrip("s").replace("y", "i")


def _is_key_name(column: str) -> bool:
    parts = words(column)
    return bool(parts) and (
        is_id_name(column) or parts[-1] in KEY_WORDS or (len(parts) == 1 and parts[0].endswith("id"))
    )


def _primary_key(name: str, frames: Mapping[str, pd.DataFrame], stated: Stated) -> str | None:
    df = frames[name]
    links = stated[name].get("foreign_keys", {})
    named = [column for column in df if _is_key_name(column) and column not in links and not is_saved_index(column)]
    own = sorted((c for c in named if _stem(c) in ("", _stem(name))), key=lambda c: (not is_id_name(c), not _stem(c)))
    others = {other: frame for other, frame in frames.items() if other != name}
    mentioned = {_stem(column) for frame in others.values() for column in frame if _is_key_name(column)} - {""}
    if own and _stem(name) in mentioned:
        # Others refer to it, so if no candidate is unique, that is a fault to report.
        return str(next((column for column in own if _is_unique(df[column])), own[0]))
    # A key with a name of its own (people.playerID) belongs to the table that has most of its values.
    unique = [column for column in named if _stem(column) not in map(_stem, others) and _is_unique(df[column])]
    owned = [
        column
        for column in unique
        if not any(
            _stem(column) and column in frame and (len(frame), name) > (len(df), other) and _is_unique(frame[column])
            for other, frame in others.items()
        )
    ]
    shared = [column for column in owned if _stem(column) and any(stem.endswith(_stem(column)) for stem in mentioned)]
    first = [column for column in owned if column == df.columns[0] and is_id_name(column)]
    return next(iter(shared + [column for column in own if column in unique] + first), None)


def _is_unique(values: pd.Series) -> bool:
    return values.dtype.kind not in "bM" and values.head(1000).is_unique and values.notna().all() and values.is_unique


def _foreign_keys(
    name: str, df: pd.DataFrame, keys: Mapping[str, str], indexes: Mapping[str, pd.Index], questions: list[str]
) -> dict[str, str]:
    links = {}
    for column in df:
        stem, where = _stem(column), f"{name}.{column}"
        if column == keys.get(name) or not stem or df[column].dtype.kind in "bMm":
            continue
        names = {parent: {_stem(parent), _stem(key)} - {""} for parent, key in keys.items()}
        exact = [parent for parent in keys if stem in names[parent] and parent != name]
        if stem == "parent" and name in keys:
            exact = exact or [name]
        if not _is_key_name(column) and not exact:
            continue
        endings = {_stem("_".join(words(column)[start:])) for start in range(1, len(words(column)))}
        named = exact or [parent for parent in keys if endings & names[parent]]
        values = df[column].dropna().drop_duplicates()
        if values.empty or (not named and (TIME_WORDS | {"type", "status"}) & set(words(column))):
            continue
        found = {parent: (find_rows(values, indexes[parent], where) >= 0).mean() for parent in named or keys}
        fitting = [parent for parent, share in found.items() if share >= (0.5 if named else 0.95)]
        # Small integers fit any table's keys by chance. Text does not.
        certain = _is_key_name(column) and bool(named) or (values.dtype.kind == "O" and len(values) > 1)
        if len(fitting) == 1 and certain:
            links[column] = fitting[0]
        elif len(exact) == 1 and is_id_name(column) and found[exact[0]] == 0:
            links[column] = exact[0]  # the database reports that it matches nothing
        elif (fitting or named) and (is_id_name(column) or (fitting and named)):
            questions.append(
                f"Does {where} refer to {' or '.join(map(repr, fitting or named))}? It is left unlinked. "
                f"Answer in the schema, under {name}: foreign_keys."
            )
    return links


def _time_column(name: str, df: pd.DataFrame, schema: Stated) -> str | None:
    entry = schema[name]
    skipped = {entry["primary_key"], *entry["foreign_keys"], *entry.get("ignore", ())}
    columns = [column for column in df if column not in skipped and not BIRTH_WORDS & set(words(column))]
    dates = {c: df[c] for c in columns if df[c].dtype.kind == "M" and df[c].notna().any()}
    is_parent = any(name in other["foreign_keys"].values() for other in schema.values())
    is_child = any(parent != name for parent in entry["foreign_keys"].values())

    timelike = [c for c in columns if c not in dates and TIME_WORDS & set(words(c)) and df[c].notna().any()]
    if not dates:
        timelike = [column for column in timelike if not LATER_WORDS & set(words(column))]
        if timelike and is_child:
            raise _ask_time(
                name, timelike, "may date its rows, but holds no dates (convert it with pandas.to_datetime)"
            )
        return None

    early = [column for column in dates if not LATER_WORDS & set(words(column))]
    if not early and not is_child:
        return None  # its dates are attributes, hidden until they have passed
    candidates = early or list(dates)
    if len(candidates) > 1:
        candidates = [column for column in candidates if START_WORDS & set(words(column))] or candidates
    if len(candidates) > 1:
        raise _ask_time(name, candidates, "could each date its rows")
    (column,) = candidates
    if dates[column].isna().mean() > 0.2 or (not early and is_parent):
        raise _ask_time(name, candidates, "looks like something that happens to a row later")
    return str(column)


def _check_against_children(
    name: str, frames: Mapping[str, pd.DataFrame], schema: Stated, indexes: Mapping[str, pd.Index]
) -> None:
    """A parent cannot be much younger than the rows that refer to it."""

    def times(table: str) -> np.ndarray:
        column = schema[table]["time_column"]
        return to_ticks(as_times(frames[table][column], f"{table}.{column}"))

    for child, entry in schema.items():
        for key, parent in entry["foreign_keys"].items():
            if parent == name != child and name in indexes and schema[name]["time_column"] and entry["time_column"]:
                rows = find_rows(frames[child][key], indexes[name], f"{child}.{key}")
                born = np.append(times(name), NEVER)[rows]
                known = born != NEVER
                column = schema[name]["time_column"]
                if (
                    known.any()
                    and not START_WORDS & set(words(column))
                    and _mostly_before(times(child)[known], born[known])
                ):
                    raise _ask_time(name, [column], f"comes after many of the rows of {child!r} that refer to it")


def _mostly_before(child: np.ndarray, parent: np.ndarray) -> bool:
    """Well before, that is: qualifying the day before its race is no cause for doubt."""
    dated = child[child != NEVER]
    return len(dated) > 0 and bool((child < parent - 0.01 * np.ptp(dated)).mean() > 0.3)


def _ask_time(name: str, columns: list[str], reason: str) -> DataError:
    named = " and ".join(f"{name}.{column}" for column in columns)
    return DataError(
        f"When did each row of {name!r} come to exist? {named} {reason}, "
        "and a wrong guess could leak the future. Answer in schema.yaml, or pass "
        f"schema={{{name!r}: {{'time_column': {columns[0]!r}}}}}; None means that its rows have no time."
    )
