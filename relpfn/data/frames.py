"""Whatever a user hands to `Database`, as named pandas frames and what is stated about them."""

from collections.abc import Mapping

import pandas as pd

from relpfn.data.infer import Stated
from relpfn.data.table import DataError, Table


def gather_frames(tables: Mapping[str, Table | pd.DataFrame], schema: Stated) -> tuple[dict[str, pd.DataFrame], Stated]:
    if not tables:
        raise DataError("A database needs at least one table.")
    for name in schema.keys() - tables.keys():
        raise DataError(f"The schema describes table {name!r}, but the tables are: {', '.join(tables)}.")
    frames, stated = {}, {}
    for name, table in tables.items():
        stated[name] = dict(schema.get(name, {}))
        if isinstance(table, Table):
            stated[name], table = table.schema | stated[name], table.df
        if not isinstance(table, pd.DataFrame):
            raise DataError(f"Table {name!r} must be a pandas DataFrame or a relpfn.Table, not {type(table).__name__}.")
        df = table.set_axis([str(column) for column in table.columns], axis=1)
        frames[name] = df.reset_index() if df.index.name is not None and df.index.name not in df.columns else df
    return frames, stated
