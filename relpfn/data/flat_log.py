"""One flat log is enough: the tables that its keys refer to are made from those keys."""

import pandas as pd

from relpfn.data.columns import KEY_WORDS, MOMENT_WORDS, is_id_name, is_key_name, words
from relpfn.data.dates import as_dates
from relpfn.data.infer import Stated, is_unique
from relpfn.data.keys import distinct_keys
from relpfn.data.names import stem
from relpfn.data.table import DataError, require_columns

PEOPLE = {stem(word) for word in ("customer", "client", "user", "member", "account", "patient", "player")}


def name_log(df: pd.DataFrame) -> str:
    """A frame whose first key is a unique `order_id` is `orders`."""
    keys = [column for column in df if is_id_name(column) and stem(column)]
    return _table_of(keys[0]) if keys and df.columns.is_unique and is_unique(df[keys[0]]) else "events"


def add_entities(frames: dict[str, pd.DataFrame], stated: Stated, schema: Stated) -> None:
    """Give the only table its parents: those that the schema links it to, or else one for each key that repeats."""
    ((name, df),) = frames.items()
    entry = stated[name]
    require_columns(df, name, list(entry.get("foreign_keys", ())))
    if "foreign_keys" not in entry and _is_dated(df, entry) and (links := _repeated_keys(name, df, entry)):
        entry["foreign_keys"] = links
    for parent in dict.fromkeys(entry.get("foreign_keys", {}).values()):
        if parent != name:
            columns = [column for column, to in entry["foreign_keys"].items() if to == parent]
            stated[parent] = {"primary_key": columns[0], "foreign_keys": {}} | schema.get(parent, {})
            keys = distinct_keys(pd.concat([df[column] for column in columns]), f"{name}.{columns[0]}")
            frames[parent] = pd.DataFrame({stated[parent]["primary_key"]: keys})


def _repeated_keys(name: str, df: pd.DataFrame, entry: dict) -> dict[str, str]:
    taken = {entry.get("primary_key"), *entry.get("ignore", ()), *entry.get("categorical", ())}
    keys = [
        column
        for column in df
        if column not in taken
        and stem(column) not in ("", "parent", stem(name))
        and (is_id_name(column) or (stem(column) in PEOPLE and (is_key_name(column) or df[column].dtype.kind == "O")))
        and df[column].dtype.kind not in "bMm"
    ]
    return {key: _table_of(key) for key in keys if df[key].dropna().duplicated().any()}


def _is_dated(df: pd.DataFrame, entry: dict) -> bool:
    if "time_column" in entry:
        return entry["time_column"] is not None
    try:
        return any(MOMENT_WORDS & set(words(c)) or as_dates(df[c].head(100), c) is not None for c in df)
    except DataError:
        return True  # dates whose spelling only the whole column can settle


def _table_of(key: str) -> str:
    """`customers` for `customer_id` or `CUSTOMERID`, and `companies` for `CompanyId`."""
    parts = [part for part in words(key) if part not in KEY_WORDS]
    noun = "_".join(parts) if len(words(key)) > 1 else parts[0].removesuffix("id")
    if noun.endswith("y") and not noun.endswith(("ay", "ey", "oy")):
        return f"{noun.removesuffix('y')}ies"
    return f"{noun}es" if noun.endswith(("s", "x", "ch", "sh")) else f"{noun}s"
