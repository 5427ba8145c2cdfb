"""Find a large database's keys and links from some rows of each large table."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from relpfn.data.columns import is_key_name
from relpfn.data.frames import gather_frames
from relpfn.data.infer import Stated, infer_keys, is_unique
from relpfn.data.keys import distinct_index, distinct_keys
from relpfn.data.large.rows import HeldRows, Rows, StoredRows, distinct_values, is_among, rows_among
from relpfn.data.large.store import Store
from relpfn.data.names import stem, table_stems
from relpfn.data.sources.declared import with_declared_keys
from relpfn.data.sources.stored import Among, StoredTable
from relpfn.data.table import require_columns

ROWS = 100_000


class DerivedKey(Exception):
    """A key of a large table is made from its columns, as `a+b` is, and so is not in its store."""


class FirstLook(NamedTuple):
    store: Store
    questions: list[str]
    stated: Stated  # what was not inferred


def first_look(
    stored: Mapping[str, StoredTable], held: Mapping[str, pd.DataFrame], large: Mapping[str, StoredRows], stated: Stated
) -> FirstLook:
    seen = {name: large[name].some_rows(ROWS) if name in large else held[name] for name in stored}
    for name, rows in large.items():
        if "primary_key" not in stated.get(name, {}) or any("foreign_keys" not in stated.get(n, {}) for n in stored):
            seen = _with_matching_rows(seen, rows)
    frames, given = gather_frames(*with_declared_keys(stored, seen, stated))
    schema, questions = infer_keys(frames, given)
    _check_keys(frames, schema, large)
    tables: dict[str, Rows] = {}
    for name, df in frames.items():
        if name not in stored:
            df = _entities_of_log(name, schema, *large.values())
        tables[name] = large.get(name) or HeldRows(name, df)
    return FirstLook(Store(tables, schema, {name: df.head(0).copy() for name, df in frames.items()}), questions, given)


def _with_matching_rows(seen: dict[str, pd.DataFrame], parent: StoredRows) -> dict[str, pd.DataFrame]:
    """Add the rows of a large table that the others seem to refer to, or no link to it could be confirmed."""
    df, stems = seen[parent.name], table_stems(seen)[parent.name]
    keys = [column for column in df if is_key_name(column) and stem(column) in {"", *stems} and is_unique(df[column])]
    key = parent.table.entry.get("primary_key") or next(iter([*parent.table.primary_key, *keys]), None)
    endings = tuple({*stems, stem(key or "")} - {""})
    mentions = [
        other[column].dropna().head(ROWS)
        for name, other in seen.items()
        for column in other
        if name != parent.name and is_key_name(column) and stem(column).endswith(endings)
    ]
    if key is None or key not in df or not mentions:
        return seen
    where = f"{parent.name}.{key}"
    wanted = pd.concat(mentions).to_frame(key)
    wanted = wanted[~is_among(wanted, Among(key, distinct_index(df[key], where)), parent.name)]
    found = rows_among(parent, Among(key, distinct_index(wanted[key], where)), parent.columns)
    return seen | {parent.name: pd.concat([df, *found], ignore_index=True)}


def _check_keys(frames: Mapping[str, pd.DataFrame], schema: Stated, large: Mapping[str, StoredRows]) -> None:
    for name, entry in schema.items():
        keys = [key for key in (entry["primary_key"], *entry["foreign_keys"]) if key]
        require_columns(frames[name], name, keys)
        for key in keys:
            leads_to_large = "→" in key and entry["foreign_keys"].get(key) in large
            if leads_to_large or (name in large and key not in large[name].columns):
                raise DerivedKey(f"{name}.{key}")


def _entities_of_log(name: str, schema: Stated, log: StoredRows) -> pd.DataFrame:
    columns = [key for key, parent in schema[log.name]["foreign_keys"].items() if parent == name]
    values = pd.concat([distinct_values(log.scan([column]), column) for column in columns])
    return pd.DataFrame({schema[name]["primary_key"]: distinct_keys(values, f"{log.name}.{columns[0]}")})
