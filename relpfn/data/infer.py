"""Infer keys and links from names, and check each guess against the values.

A doubtful link is left out, which is safe, and becomes a question.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from relpfn.data.columns import ID_WORDS, is_id_name, is_saved_index, words
from relpfn.data.keys import find_rows, index_keys

KEY_WORDS = ID_WORDS | {"code", "no", "nr", "num", "number", "ref", "sku"}
NOT_LINK_WORDS = {"date", "time", "year", "month", "week", "day", "season", "period", "type", "status"}

Stated = dict[str, dict[str, Any]]


def infer_keys(frames: Mapping[str, pd.DataFrame], stated: Stated) -> tuple[Stated, list[str]]:
    """`stated` with every table's primary and foreign keys filled in, and the questions left open."""
    schema = {name: dict(stated[name]) for name in frames}
    questions: list[str] = []
    for name in frames:
        if "primary_key" not in schema[name]:
            schema[name]["primary_key"] = _primary_key(name, frames, stated)
    unlinked = [name for name in frames if "foreign_keys" not in schema[name]]
    keys = {name: entry["primary_key"] for name, entry in schema.items() if entry["primary_key"] and unlinked}
    indexes = {name: index_keys(frames[name][key], f"{name}.{key}") for name, key in keys.items()}
    for name in unlinked:
        schema[name]["foreign_keys"] = _foreign_keys(name, frames[name], keys, indexes, questions)
    return schema, questions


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
        if values.empty or (not named and NOT_LINK_WORDS & set(words(column))):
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
