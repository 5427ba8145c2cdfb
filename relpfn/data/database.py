"""Tables that refer to one another: checked once, with links resolved to row positions and times to one timeline."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from relpfn.data.dates import ALWAYS, NEVER, as_times, has_zone, to_ticks
from relpfn.data.frames import gather_frames
from relpfn.data.infer import Stated, infer_keys
from relpfn.data.keys import find_rows, index_keys
from relpfn.data.known.audit import Audit
from relpfn.data.known.date_columns import read_disguised_dates, read_periods, read_written_dates
from relpfn.data.known.ends import real_end, sorted_moments
from relpfn.data.known.row_times import (
    RowTime,
    event_tables,
    first_events,
    inherit,
    is_clockless,
    judge_rows,
    known_ticks,
    parents_first,
)
from relpfn.data.known.time_columns import infer_time_columns
from relpfn.data.schema_file import COLUMN_LISTS, Schema, read_schema, write_schema
from relpfn.data.table import DataError, DataWarning, Table, require_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MUCH = 0.2  # the share of a link's keys that may match nothing before that is reported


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
        tables: Any,
        schema: Schema | str | Path | None = None,
        *,
        trusted: bool = False,
    ) -> None:
        #: RDB-PFN's protocol, for generated data and the paper's benchmarks: every value is known with its row
        self.trusted = trusted
        frames, stated = gather_frames(tables, read_schema(schema))
        for name, df in frames.items():
            require_columns(df, name, _named_columns(stated[name]))
            read_written_dates(df, name, stated[name], trusted)
        entries, self.questions = infer_keys(frames, stated)
        for question in self.questions:
            warnings.warn(question, DataWarning, stacklevel=2)
        read_disguised_dates(frames, entries, trusted)
        self.tables = {name: Table(frames[name], **entry) for name, entry in entries.items()}
        #: each table's number of rows. A batch keeps those of the whole database.
        self.sizes = {name: len(df) for name, df in frames.items()}
        self._index_keys()
        #: for each table and foreign key, the parent's row position, or -1
        self.links = {
            name: {column: self._link(name, column, parent) for column, parent in table.foreign_keys.items()}
            for name, table in self.tables.items()
        }
        self._choose_time_columns(frames, entries)
        self.inferred = {
            name: [
                field.replace("_", " ")
                for field in ("primary_key", "foreign_keys", "time_column")
                if getattr(table, field) and field not in stated[name]
            ]
            for name, table in self.tables.items()
        }
        self.zoned = self._check_zones()
        #: how each table's rows are dated
        self.row_times = {name: RowTime("column") for name, table in self.tables.items() if table.time_column}
        #: where each table's data ends, as far as that has been asked; under None, where the database's does
        self.ends: dict[str | None, int] = {}
        #: whether these are all the rows, and not a batch of them
        self.whole = True
        self._resolve_times()
        self._report_rows_without_time()
        self.known = Audit(self)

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
        """Read a folder, a file, a SQLAlchemy URL or engine, or frames. Large tables stay where they are.

        A folder's `schema.yaml`, or a SQL database's declared keys, are used; `schema` overrules them. `tables` picks
        tables, views and `schema.table` names. `encoding` is that of CSV files.
        """
        from relpfn.data.reading import read_database

        return read_database(source, read_schema(schema), tables, encoding, trusted)

    @property
    def sample(self) -> "Database":
        """The rows from which everything was decided: all of them, unless the database is larger than memory."""
        return self

    def pieces_of(self, name: str, column: str) -> Iterator[pd.Series]:
        """All the values of a column, some of them perhaps twice."""
        yield self.tables[name].df[column]

    def until(self, moment: pd.Timestamp) -> "Database":
        """The same database without the rows that are stamped after `moment`."""
        frames = {
            name: table.df[table.df[table.time_column] <= moment] if table.time_column else table.df
            for name, table in self.tables.items()
        }
        return self.with_rows(frames)

    def save_schema(self, path: str | Path = "schema.yaml") -> None:
        """Write `schema` as a file to edit, and to read a newer copy of the database with."""
        write_schema(self.schema, path, self.questions)

    @property
    def schema(self) -> Stated:
        """Every table's keys and time column, and each decision of the audit."""
        return {name: replace(table, **self.known.record(name)).schema for name, table in self.tables.items()}

    def audit(self) -> pd.DataFrame:
        """One row for each table and each column: when it is taken to be known, and the evidence."""
        return self.known.to_frame()

    def left_out(self, name: str) -> dict[str, str]:
        """The columns of a table of which nobody can say when they were known, with the evidence."""
        return {
            column: found.evidence for column, found in self.known.columns(name).items() if found.verdict == "unknown"
        }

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
                    "left out": "(all rows)"
                    if self.known.rows(name).source == "unknown"
                    else ", ".join(self.left_out(name)),
                    "inferred": ", ".join(self.inferred[name]),
                }
            )
        return pd.DataFrame(rows, index=pd.Index(list(self.tables), name="table"))

    def diagram(self) -> "Figure":
        from relpfn.data.diagram import draw_schema

        return draw_schema(self.sample.tables, self.sizes)

    def with_child(self, name: str, table: Table) -> "Database":
        """A copy with one more timed table, which refers to the others. Nothing else is checked again."""
        for entity in self.tables:
            self.first_seen(entity)  # the new rows are no events
        other = copy(self)
        other.known = self.known.trusting(name)
        other.tables, other.inferred = self.tables | {name: table}, self.inferred | {name: []}
        links = {
            key: find_rows(table.df[key], self.keys_of(to), f"{name}.{key}") for key, to in table.foreign_keys.items()
        }
        times = to_ticks(table.df[table.time_column])
        other.links, other.row_times = self.links | {name: links}, self.row_times | {name: RowTime("column")}
        other.times, other.stamps = self.times | {name: times}, self.stamps | {name: times}
        return other

    def with_rows(self, frames: Mapping[str, pd.DataFrame]) -> "Database":
        """A batch of other rows of the same tables. Every decision is kept, and nothing is inferred or reported.

        Columns that no feature reads may be absent.
        """
        batch = copy(self)
        batch.whole, batch.tables = False, {}
        batch.ends = {name: self.end_of(name) for name in (*self.times, None)}
        for name, table in self.tables.items():
            df = frames[name].copy(deep=False)
            dates = [column for column in df if column in table.df and table.df[column].dtype.kind == "M"]
            read_written_dates(df, name, {"later": dates, "dates": table.dates}, self.trusted, only_stated=True)
            batch.tables[name] = replace(table, df=df)
        batch._index_keys()
        batch.links = {
            name: {
                key: find_rows(table.df[key], batch.keys_of(parent), f"{name}.{key}")
                for key, parent in table.foreign_keys.items()
            }
            for name, table in batch.tables.items()
        }
        batch._resolve_times()
        return batch

    def read_as(self, schema: Stated) -> "Database":
        """The same rows, with the keys and times that `schema` recorded for another copy of the database."""
        if list(schema) == list(self.tables) and all(self._agrees(name, entry) for name, entry in schema.items()):
            return self
        frames = {name: self.tables[name].df for name in schema}
        # Only what the features read has to be there still, and they will say what that is.
        entries = {name: _without_absent_columns(entry, frames[name]) for name, entry in schema.items()}
        return Database(frames, entries, trusted=self.trusted)

    def children(self, parent: str) -> list[tuple[str, str]]:
        """The (table, foreign key) pairs that refer to `parent`."""
        return [(name, key) for name, t in self.tables.items() for key, to in t.foreign_keys.items() if to == parent]

    def times_of(self, name: str) -> np.ndarray:
        """When each row came to exist. The rows of a table without time always did."""
        return self.times[name] if name in self.times else np.full(len(self.tables[name].df), ALWAYS)

    def stamps_of(self, name: str) -> np.ndarray:
        """The same as it is written: a date without a clock is midnight, though its row is known only a day later."""
        return self.stamps[name] if name in self.stamps else self.times_of(name)

    def first_seen(self, name: str) -> np.ndarray:
        """As `times_of`, but an undated entity is known only from its first event on, and NEVER if it has none."""
        if self.row_times[name].source != "first event":
            return self.times_of(name)
        if name not in self._first_events:
            self._first_events[name] = first_events(self, name)
        return self._first_events[name]

    def end_of(self, name: str | None = None) -> int:
        """The first moment about which a timed table, or the whole database, says nothing. Stray dates do not count."""
        if name not in self.ends:
            names = [name] if name else event_tables(self)
            times = np.concatenate([self.times[name] for name in names] or [np.array([NEVER])])
            self.ends[name] = real_end(sorted_moments(times))
        return self.ends[name]

    def keys_of(self, name: str) -> pd.Index:
        if name not in self.tables:
            raise DataError(f"There is no table {name!r}. The tables are: {', '.join(self.tables)}.")
        if name not in self._indexes:
            raise DataError(f"Table {name!r} has no primary key, so nothing can refer to its rows.")
        return self._indexes[name]

    def find(self, name: str, keys: pd.Series, where: str, strict: bool = True) -> np.ndarray:
        """The row of table `name` that each key refers to, or -1. If `strict`, to match nothing at all is an error."""
        index = self.keys_of(name)
        rows = find_rows(keys, index, where)
        if strict and len(index) and not (rows >= 0).any() and keys.notna().any():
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

    def _agrees(self, name: str, entry: Mapping[str, Any]) -> bool:
        """Whether a table's rows are linked and dated as its recorded entry has them."""
        table, source = self.tables[name], self.row_times[name].source
        if any(getattr(table, field) != entry[field] for field in ("primary_key", "foreign_keys", "time_column")):
            return False
        if table.time_column:
            return entry.get("clockless", table.clockless) == table.clockless or self.trusted
        with_parents = not set(table.foreign_keys).isdisjoint(entry.get("fixed", ()))
        return not table.foreign_keys or with_parents == (source in ("parents", "always"))

    def _link(self, name: str, column: str, parent: str) -> np.ndarray:
        if parent not in self._indexes:
            reason = "has no primary key" if parent in self.tables else "does not exist"
            raise DataError(f"{name}.{column} refers to table {parent!r}, which {reason}.")
        keys = self.tables[name].df[column]
        rows = self.find(parent, keys, f"{name}.{column}")
        if not self.trusted and (rows < 0).any():
            dangling = keys[rows < 0].dropna()
            if len(dangling) > MUCH * keys.count():
                warnings.warn(
                    f"{len(dangling):,} of the {keys.count():,} keys in {name}.{column} match no row of {parent!r}, "
                    f"such as {dangling.head(1).tolist()[0]!r}. Those rows are left unlinked.",
                    DataWarning,
                    stacklevel=3,
                )
        return rows

    def _index_keys(self) -> None:
        self._indexes = {
            name: index_keys(table.df[table.primary_key], f"{name}.{table.primary_key}")
            for name, table in self.tables.items()
            if table.primary_key is not None
        }

    def _choose_time_columns(self, frames: Mapping[str, pd.DataFrame], entries: Stated) -> None:
        for name, column in infer_time_columns(frames, entries, self.links).items():
            self.tables[name] = replace(self.tables[name], time_column=column)
        for name, table in self.tables.items():
            if table.time_column and table.clockless is None and not self.trusted:
                table = read_periods(table, name)
                self.tables[name] = replace(table, clockless=is_clockless(table.df[table.time_column]))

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

    def _resolve_times(self) -> None:
        dates = {name: table.df[table.time_column] for name, table in self.tables.items() if table.time_column}
        #: for each table that has a time of its own or of a parent, each row's time as it is written
        self.stamps = {name: to_ticks(values) for name, values in dates.items()}
        #: the same, as when each row was known
        self.times = self.stamps | {name: known_ticks(dates[name]) for name in dates if self.tables[name].clockless}
        self._first_events: dict[str, np.ndarray] = {}
        for name in self.row_times:  # in a batch all are decided, parents first
            self._inherit_time(name)
        for name, older in parents_first(self) if self.whole else ():
            self.row_times[name] = judge_rows(self, name, older)
            self._inherit_time(name)

    def _inherit_time(self, name: str) -> None:
        if self.row_times[name].links:
            self.times[name] = inherit(self, name, self.times)
            self.stamps[name] = self.times[name] if self.trusted else inherit(self, name, self.stamps)

    def _report_rows_without_time(self) -> None:
        for name, times in self.times.items():
            if hidden := int((times == NEVER).sum()):
                source = self.tables[name].time_column or "a parent with a time"
                warnings.warn(
                    f"{hidden} rows of {name!r} lack {source}, so no feature sees them.", DataWarning, stacklevel=3
                )


def _named_columns(entry: Mapping[str, Any]) -> list[str | None]:
    lists = (entry.get(field, ()) for field in ("foreign_keys", "dates", *COLUMN_LISTS))
    return [entry.get("primary_key"), entry.get("time_column"), *(column for named in lists for column in named)]


def _without_absent_columns(entry: Mapping[str, Any], df: pd.DataFrame) -> dict[str, Any]:
    lists = {field: [column for column in entry.get(field, ()) if column in df] for field in COLUMN_LISTS}
    return {**entry, **lists, "dates": {c: spelling for c, spelling in entry.get("dates", {}).items() if c in df}}
