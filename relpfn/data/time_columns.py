"""Infer which column says when each row came to exist. Doubt is an error, because any choice could leak."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from relpfn.data.columns import MOMENT_WORDS, words
from relpfn.data.dates import NEVER, as_times, to_ticks
from relpfn.data.infer import Stated
from relpfn.data.keys import find_rows, index_keys
from relpfn.data.table import DataError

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


def infer_time_columns(frames: Mapping[str, pd.DataFrame], keyed: Stated) -> Stated:
    schema = {name: dict(entry) for name, entry in keyed.items()}
    untimed = [name for name in frames if "time_column" not in schema[name]]
    keys = {name: schema[name]["primary_key"] for name in untimed if schema[name]["primary_key"]}
    indexes = {name: index_keys(frames[name][key], f"{name}.{key}") for name, key in keys.items()}
    for name in untimed:
        schema[name]["time_column"] = _time_column(name, frames[name], schema)
    for name in untimed:
        _check_against_children(name, frames, schema, indexes)
    return schema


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
