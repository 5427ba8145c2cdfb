"""Whatever a user hands to `Database`, as named pandas frames and what is stated about them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from relpfn.data.arrow import to_frame
from relpfn.data.flat_log import add_entities, name_log
from relpfn.data.infer import DeclaredLinks, Stated, StatedLinks, add_stated_lookups
from relpfn.data.table import DataError, Table


class Declared(NamedTuple):
    """A frame with the links that its database declares. It may have others."""

    df: pd.DataFrame
    links: dict[str, str]


def gather_frames(tables: Any, schema: Stated) -> tuple[dict[str, pd.DataFrame], Stated]:
    """`tables` maps names to frames of any library, or to `Table`s; or it is one frame, a flat log."""
    tables = as_named_frames(tables)
    if not tables:
        raise DataError("A database needs at least one table.")
    frames, stated = {}, {}
    for name, table in tables.items():
        entry = stated[name] = dict(schema.get(name, {}))
        if entry.get("foreign_keys") and not isinstance(table, Table):
            entry["foreign_keys"] = StatedLinks(entry["foreign_keys"])
        if isinstance(table, Table):
            stated[name] = table.schema | entry
        elif isinstance(table, Declared) and table.links:
            entry.setdefault("foreign_keys", DeclaredLinks(table.links))
        frames[name] = _as_pandas(table.df if isinstance(table, Table | Declared) else table, f"Table {name!r}")
    if len(tables) == 1 and not any(isinstance(table, Table) for table in tables.values()):
        add_entities(frames, stated, schema)
    for name in schema.keys() - frames.keys():
        raise DataError(f"The schema describes table {name!r}, but the tables are: {', '.join(frames)}.")
    add_stated_lookups(frames, stated)
    return frames, stated


def as_named_frames(tables: Any) -> Mapping[str, Any]:
    if isinstance(tables, Mapping):
        return tables
    df = _as_pandas(tables, "A source that is no path, URL, engine or mapping of tables")
    return {name_log(df): df}


def _as_pandas(frame: Any, what: str) -> pd.DataFrame:
    """A frame to which columns can be added without changing the user's."""
    if not isinstance(frame, pd.DataFrame):
        import narwhals

        try:
            frame = to_frame(narwhals.from_native(frame).lazy().collect().to_arrow())
        except TypeError:
            raise DataError(f"{what} must be a pandas, polars or Arrow frame, not {type(frame).__name__}.") from None
    df = frame.set_axis([str(column) for column in frame.columns], axis=1)
    levels = [name for name in df.index.names if name is not None and name not in df.columns]
    return df.reset_index(levels) if levels else df
