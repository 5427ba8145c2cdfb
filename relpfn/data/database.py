"""Tables that refer to one another: checked once, with links resolved to row positions and times to one timeline."""

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from relpfn.data.columns import MOMENT_WORDS, words
from relpfn.data.date_numbers import number_formats
from relpfn.data.dates import ALWAYS, NEVER, as_dates, as_times, has_zone, to_ticks
from relpfn.data.frames import gather_frames
from relpfn.data.infer import infer_keys
from relpfn.data.keys import find_rows, index_keys
from relpfn.data.schema_file import Schema, read_schema, write_schema
from relpfn.data.table import DataError, DataWarning, Table, require_columns
from relpfn.data.time_columns import infer_time_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Database:
    """Linked tables.

    A `Table` is taken as stated. For a plain frame, whatever `schema` does not state is inferred; `schema` is the
    path of a `schema.yaml`, or a mapping like its `tables` entry.

    >>> customers = pd.DataFrame({"customer_id": [1, 2]})
    >>> orders = pd.DataFrame({"customer_id": [2, 2], "placed_at": ["2024-01-05", "2024-02-11"]})
    >>> Database({"customers": customers, "orders": orders}).tables["orders"].foreign_keys
    {'customer_id': 'customers'}
    """

    def __init__(
        self,
        tables: Mapping[str, Table | pd.DataFrame],
        schema: Schema | str | Path | None = None,
        *,
        trusted: bool = False,
    ) -> None:
        #: RDB-PFN's protocol, for generated data and the paper's benchmarks: every value is known with its row
        self.trusted = trusted
        frames, stated = gather_frames(tables, read_schema(schema))
        frames = {name: _with_dates(df, name, stated[name]) for name, df in frames.items()}
        keyed, self.questions = infer_keys(frames, stated)
        entries = infer_time_columns(frames, keyed)
        self.tables = {name: Table(frames[name], **entry) for name, entry in entries.items()}
        self.inferred = {
            name: [field.replace("_", " ") for field, value in entry.items() if value and field not in stated[name]]
            for name, entry in entries.items()
        }
        for question in self.questions:
            warnings.warn(question, DataWarning, stacklevel=2)

        self._indexes: dict[str, pd.Index] = {}
        for name, table in self.tables.items():
            if table.primary_key is not None:
                self._indexes[name] = index_keys(table.df[table.primary_key], f"{name}.{table.primary_key}")
            if table.time_column is not None:
                dates = as_times(table.df[table.time_column], f"{name}.{table.time_column}")
                self.tables[name] = replace(table, df=table.df.assign(**{table.time_column: dates}))
        #: for each table and foreign key, the parent's row position, or -1
        self.links = {
            name: {column: self._link(name, column, parent) for column, parent in table.foreign_keys.items()}
            for name, table in self.tables.items()
        }
        self.zoned = self._check_zones()
        #: for each table that has a time of its own or of a parent, when each row came to exist
        self.times = self._resolve_times()

    @classmethod
    def read(
        cls,
        source: Any,
        schema: Schema | str | Path | None = None,
        tables: Sequence[str] | None = None,
        encoding: str = "utf-8",
        *,
        trusted: bool = False,
    ) -> "Database":
        """Read a folder of CSV or Parquet files, a SQLite file, or a SQLAlchemy URL.

        A folder's `schema.yaml`, or a SQL database's declared keys, are used; `schema` overrules them.
        """
        from relpfn.data.sources import read_source

        return cls(*read_source(source, read_schema(schema), tables, encoding), trusted=trusted)

    def save_schema(self, path: str | Path = "schema.yaml") -> None:
        """Write every table's keys and time column as a file to edit and to read back."""
        write_schema({name: table.schema for name, table in self.tables.items()}, path, self.questions)

    def describe(self) -> pd.DataFrame:
        """One row a table: its size, keys and time, and which of these were inferred."""
        rows: list[dict[str, Any]] = []
        for name, table in self.tables.items():
            dated = self.times.get(name)
            rows.append(
                {
                    "rows": len(table.df),
                    "primary key": table.primary_key or "",
                    "time": table.time_column or ("" if dated is None else "(its parent's)"),
                    "rows without time": 0 if dated is None else int((dated == NEVER).sum()),
                    "links": ", ".join(f"{column} → {parent}" for column, parent in table.foreign_keys.items()),
                    "unlinked keys": sum(int((link < 0).sum()) for link in self.links[name].values()),
                    "inferred": ", ".join(self.inferred[name]),
                }
            )
        return pd.DataFrame(rows, index=pd.Index(list(self.tables), name="table"))

    def diagram(self) -> "Figure":
        from relpfn.data.diagram import draw_schema

        return draw_schema(self.tables)

    def with_child(self, name: str, table: Table) -> "Database":
        """A copy with one more timed table, which refers to the others. Nothing else is checked again."""
        other = copy(self)
        other.tables, other.inferred = self.tables | {name: table}, self.inferred | {name: []}
        links = {
            key: find_rows(table.df[key], self.keys_of(to), f"{name}.{key}") for key, to in table.foreign_keys.items()
        }
        other.links, other.times = (
            self.links | {name: links},
            self.times | {name: to_ticks(table.df[table.time_column])},
        )
        return other

    def children(self, parent: str) -> list[tuple[str, str]]:
        """The (table, foreign key) pairs that refer to `parent`."""
        return [(name, key) for name, t in self.tables.items() for key, to in t.foreign_keys.items() if to == parent]

    def times_of(self, name: str) -> np.ndarray:
        """When each row came to exist. The rows of a table without time always did."""
        return self.times[name] if name in self.times else np.full(len(self.tables[name].df), ALWAYS)

    def end_of(self, name: str) -> int:
        """The first moment about which a timed table says nothing."""
        dated = self.times[name]
        return int(dated[dated != NEVER].max(initial=ALWAYS)) + 1

    def keys_of(self, name: str) -> pd.Index:
        if name not in self.tables:
            raise DataError(f"There is no table {name!r}. The tables are: {', '.join(self.tables)}.")
        if name not in self._indexes:
            raise DataError(f"Table {name!r} has no primary key, so nothing can refer to its rows.")
        return self._indexes[name]

    def find(self, name: str, keys: pd.Series, where: str) -> np.ndarray:
        """The row of table `name` that each key refers to, or -1. Keys that match nothing at all are an error."""
        index = self.keys_of(name)
        rows = find_rows(keys, index, where)
        if len(index) and not (rows >= 0).any() and keys.notna().any():
            raise DataError(
                f"{where} matches nothing in {name}.{self.tables[name].primary_key}: "
                f"it holds {keys.dropna().tolist()[0]!r}, and the keys there look like {index.tolist()[0]!r}."
            )
        return rows

    def ticks(self, values: pd.Series, where: str) -> np.ndarray:
        """Cutoffs as positions on this database's timeline."""
        dates = as_times(values, where)
        if dates.isna().any():
            raise DataError(f"{where} is missing in {dates.isna().sum()} rows. Every row needs a cutoff.")
        self._check_zones({where: dates} if len(dates) else {})
        return to_ticks(dates)

    def __repr__(self) -> str:
        return self.describe().to_string()

    def _repr_html_(self) -> str:
        return str(self.describe().to_html())

    def _link(self, name: str, column: str, parent: str) -> np.ndarray:
        if parent not in self._indexes:
            reason = "has no primary key" if parent in self.tables else "does not exist"
            raise DataError(f"{name}.{column} refers to table {parent!r}, which {reason}.")
        return self.find(parent, self.tables[name].df[column], f"{name}.{column}")

    def _check_zones(self, others: Mapping[str, pd.Series] | None = None) -> bool:
        columns = {f"{name}.{t.time_column}": t.df[t.time_column] for name, t in self.tables.items() if t.time_column}
        columns = {where: dates for where, dates in columns.items() if dates.first_valid_index() is not None}
        columns |= others or {}
        zoned = [where for where, dates in columns.items() if has_zone(dates)]
        if 0 < len(zoned) < len(columns):
            raise DataError(
                f"Times with a zone ({', '.join(zoned)}) cannot be compared with times without one "
                f"({', '.join(where for where in columns if where not in zoned)}). Add it with Series.dt.tz_localize."
            )
        return bool(zoned)

    def _resolve_times(self) -> dict[str, np.ndarray]:
        times = {name: to_ticks(t.df[t.time_column]) for name, t in self.tables.items() if t.time_column}
        graph = nx.DiGraph([(to, name) for name, t in self.tables.items() for to in t.foreign_keys.values()])
        circles = nx.condensation(graph)
        for circle in nx.topological_sort(circles):
            members = circles.nodes[circle]["members"]
            # Within a circle of links (customers.last_order, orders.customer), the untimed table whose rows are
            # referred to many times is the older one. It must not wait for the other.
            for name in sorted(members - times.keys()):
                links = {
                    key: to
                    for key, to in self.tables[name].foreign_keys.items()
                    if to in times
                    and to != name
                    and (to not in members or len(self.tables[to].df) < len(self.tables[name].df))
                }
                if links:
                    times[name] = self._inherit_time(name, links, times)
        for name, dated in times.items():
            if hidden := int((dated == NEVER).sum()):
                source = self.tables[name].time_column or "a parent with a time"
                warnings.warn(
                    f"{hidden} rows of {name!r} lack {source}, so no feature sees them.", DataWarning, stacklevel=3
                )
        return times

    def _inherit_time(self, name: str, links: Mapping[str, str], times: Mapping[str, np.ndarray]) -> np.ndarray:
        """A row exists once all its timed parents do."""
        time = np.full(len(self.tables[name].df), ALWAYS)
        # A line without its order has no date. One without a coupon has, as has a customer without a campaign.
        is_entity = any(self.tables[child].time_column for child, _ in self.children(name))
        main = None if is_entity else max(links, key=lambda key: len(times[links[key]]))
        for key, parent in links.items():
            inherited = np.append(times[parent], NEVER)[self.links[name][key]]
            if key != main:
                inherited[self.tables[name].df[key].isna().to_numpy()] = ALWAYS
            time = np.maximum(time, inherited)
        return time


def _with_dates(df: pd.DataFrame, name: str, stated: Mapping[str, Any]) -> pd.DataFrame:
    """`df`, checked against what is stated about it, with columns that spell dates parsed."""
    verbatim = [stated.get("primary_key"), *stated.get("foreign_keys", ()), *stated.get("categorical", ())]
    verbatim += stated.get("ignore", ())
    require_columns(df, name, [*verbatim, stated.get("time_column")])
    for column, dtype in df.dtypes.items():
        dates = None
        if column not in verbatim and dtype.kind not in "biuf":
            dates = as_dates(df[column], f"{name}.{column}")
        elif column not in verbatim and MOMENT_WORDS & set(words(column)) and any(number_formats(df[column])):
            dates = as_times(df[column], f"{name}.{column}")  # or a `shipped_at` in seconds would show the future
        if dates is not None:
            df[column] = dates
    return df
