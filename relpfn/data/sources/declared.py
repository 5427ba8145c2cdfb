"""Turn the keys that a database declares into one-column keys, and links that end at them."""

from collections.abc import Mapping, Sequence

import pandas as pd

from relpfn.data.frames import Declared
from relpfn.data.infer import Stated
from relpfn.data.links import keys_by
from relpfn.data.sources.stored import Link, StoredTable


def with_declared_keys(
    stored: Mapping[str, StoredTable], frames: Mapping[str, pd.DataFrame], stated: Stated
) -> tuple[dict[str, Declared], Stated]:
    """`frames` with their declared links, and `stated` with the declared primary keys that it does not overrule."""
    schema = {name: dict(entry) for name, entry in stated.items()}
    for name, table in stored.items():
        entry = schema.setdefault(name, {})
        if table.primary_key:
            key = _spelled(table.primary_key, frames[name])
            entry.setdefault("primary_key", key[0] if len(key) == 1 else None)
    tables = {name: Declared(df, {}) for name, df in frames.items()}
    for name, table in stored.items():
        ignored = set(table.entry.get("ignore", ())) - set(table.keys)
        for link in table.links:
            if ignored.isdisjoint(_spelled(link.own, frames[name])) and (link.theirs or link.parent.primary_key):
                tables[name].links[_link_column(frames[name], link, frames, schema)] = link.parent.name
    return tables, schema


def _link_column(df: pd.DataFrame, link: Link, frames: Mapping[str, pd.DataFrame], schema: Stated) -> str:
    """The column of `df` that holds the parent's one-column key. Either is added if there is none."""
    parent, entry = frames[link.parent.name], schema[link.parent.name]
    own, theirs = _spelled(link.own, df), _spelled(link.theirs or link.parent.primary_key, parent)
    column, target = "+".join(own), "+".join(theirs)
    key = entry["primary_key"] = entry.get("primary_key") or target
    if key == target:
        parent[key], df[column] = _joined(parent, theirs), _joined(df, own)
        return column
    df[f"{column}→{key}"] = keys_by(
        _joined(df, own), _joined(parent, theirs), parent[key], f"{link.parent.name}.{target}"
    )
    return f"{column}→{key}"


def _spelled(columns: Sequence[str], df: pd.DataFrame) -> list[str]:
    """SQL names are not case-sensitive, so a declaration may spell a column in its own way."""
    by_lower = {column.lower(): column for column in df}
    return [column if column in df else by_lower.get(column.lower(), column) for column in columns]


def _joined(df: pd.DataFrame, columns: list[str]) -> pd.Series:
    if len(columns) == 1:
        return df[columns[0]]
    first, *rest = (df[column].astype("string") for column in columns)
    return first.str.cat(rest, sep="\x1f")
