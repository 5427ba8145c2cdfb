"""A database whose large tables stay in their store."""

import os
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from tqdm import tqdm

from relpfn.data.columns import kind_of
from relpfn.data.database import Database
from relpfn.data.dates import ALWAYS, NEVER, as_times, to_ticks
from relpfn.data.infer import Stated
from relpfn.data.large.batches import Batches
from relpfn.data.large.first_look import FirstLook
from relpfn.data.large.reach import Reach, paths_below
from relpfn.data.large.sample import sample_frames, true_ends
from relpfn.data.large.store import Start, Store
from relpfn.data.table import DataError, DataWarning, Table

BYTES_A_CELL = 16  # with the links and times that a database keeps


class LargeDatabase(Database):
    """Everything is decided on `sample`, and labels and features are worked out by `in_batches`.

    It answers as any `Database` does, and never from the sample's rows: what needs all the rows at once, such as a
    table's `df`, fetches them when it is first asked for.
    """

    def __init__(self, look: FirstLook, trusted: bool) -> None:
        self.store = store = look.store
        sample = self._sample = Database(sample_frames(store), store.schema, trusted=trusted)
        for question in look.questions:
            if question not in sample.questions:
                warnings.warn(question, DataWarning, stacklevel=4)
        sample.questions = look.questions
        for name, entry in store.schema.items():
            keys = [
                field for field in ("primary_key", "foreign_keys") if entry[field] and field not in look.stated[name]
            ]
            sample.inferred[name][:0] = [field.replace("_", " ") for field in keys]
        store.schema = self._schema = (
            sample.schema
        )  # which completes the audit, while the sample's own ends are in place
        sample.sizes = {name: rows.size for name, rows in store.rows.items()}
        sample.ends = true_ends(store, sample)
        #: the decisions without any row, small enough to send to a worker
        self.blank = sample.with_rows(store.blanks)
        self.blank.known = copy(sample.known)
        self.blank.known.db = self.blank
        self.batches = Batches(store, {name: _readable(table) for name, table in sample.tables.items()})

        self.trusted, self.zoned, self.whole, self.known = trusted, sample.zoned, True, sample.known
        self.questions, self.inferred = sample.questions, sample.inferred
        self.row_times, self.ends, self.sizes = sample.row_times, sample.ends, sample.sizes
        self._first_events = {}
        self._until: pd.Timestamp | None = None
        self._read_as: list[tuple[Stated, Database]] = []
        self._stand_in_for_rows()

    @property
    def sample(self) -> Database:
        return self._sample

    @property
    def schema(self) -> Stated:
        return self._schema

    def describe(self) -> pd.DataFrame:
        """As for any database. The two counts of faulty rows are the sample's."""
        described = self.sample.describe()
        described.insert(1, "sampled", described["rows"])
        return described.assign(rows=pd.Series(self.sizes))

    def keys_of(self, name: str) -> pd.Index:
        self.sample.keys_of(name)
        return self.store.keys_of(name)

    def ticks(self, values: pd.Series, where: str) -> np.ndarray:
        return self.sample.ticks(values, where)

    def stamps_of(self, name: str) -> np.ndarray:
        table = self.tables[name]
        if not table.time_column:
            return super().stamps_of(name)
        return to_ticks(self._parsed(name, self.store.column(name, table.time_column)))

    def times_of(self, name: str) -> np.ndarray:
        return self.times[name] if name in self.times else np.full(self.sizes[name], ALWAYS)

    def first_seen(self, name: str) -> np.ndarray:
        if name not in self._first_events:
            reach = Reach(name, paths_below(self.schema, name, len(self.tables)), {})
            keys, seen = self.keys_of(name), np.empty(self.sizes[name], np.int64)
            for batch, times in self._map(reach, np.arange(len(keys)), lambda b: partial(_first_seen, name, keys[b])):
                seen[batch] = times
            self._first_events[name] = seen
        return self._first_events[name]

    def pieces_of(self, name: str, column: str) -> Iterator[pd.Series]:
        yield self.sample.tables[name].df[column]
        yield from (self._parsed(name, piece[column]) for piece in self.store.rows[name].scan([column]))

    def until(self, moment: pd.Timestamp) -> Database:
        earlier = copy(self)
        earlier._sample, earlier._until, earlier._first_events = self.sample.until(moment), moment, {}
        vars(earlier).pop("in_memory", None)
        earlier._stand_in_for_rows()
        return earlier

    def read_as(self, schema: Stated) -> Database:
        for recorded, db in self._read_as:
            if recorded == schema:
                return db
        sample, db = self.sample.read_as(schema), self
        if sample is not self.sample:
            store = Store({name: self.store.rows[name] for name in schema}, sample.schema, self.store.blanks)
            db = LargeDatabase(FirstLook(store, [], schema), self.trusted)
            self._read_as.append((schema, db))
        return db

    def with_child(self, name: str, table: Table) -> Database:
        return self.in_memory.with_child(name, table)

    def with_rows(self, frames: Mapping[str, pd.DataFrame]) -> Database:
        return _Batch(self.blank, frames, {}, self._until).open()

    @cached_property
    def in_memory(self) -> Database:
        """All the rows, for work that cannot go in batches."""
        self._check_room(self.tables)
        return self.with_rows({name: rows.whole() for name, rows in self.store.rows.items()})

    def in_batches[Result](
        self,
        reach: Reach,
        positions: np.ndarray,
        work_for: Callable[[np.ndarray], Callable[[Database], Result]],
        others_for: Callable[[np.ndarray], list[Start]] = lambda batch: [],
    ) -> Iterator[tuple[np.ndarray, Result]]:
        """Each batch of the distinct `positions` in the entity table, with the result of its work.

        `work_for(batch)` is sent to a worker, with all that the batch reaches and all that `others_for(batch)` does.
        Rows are fetched here, so a worker needs no access to the store.
        """
        # When an undated child came to exist shows only in events of its own, which the batch may not reach.
        paths = [*reach.paths, *(path for other, _ in others_for(positions[:0]) for path in other.paths)]
        children = {path[-1].child for path in paths if path and path[-1].down}
        undated = [name for name in children if self.row_times[name].source == "first event"]
        return self._map(reach, positions, work_for, others_for, {name: self.first_seen(name) for name in undated})

    def _map[Result](
        self,
        reach: Reach,
        positions: np.ndarray,
        work_for: Callable[[np.ndarray], Callable[[Database], Result]],
        others_for: Callable[[np.ndarray], list[Start]] = lambda batch: [],
        first_events: Mapping[str, np.ndarray] = {},
    ) -> Iterator[tuple[np.ndarray, Result]]:
        def pack(frames: Mapping[str, pd.DataFrame]) -> _Batch:
            seen = {
                name: times[self.find(name, frames[name][self.tables[name].primary_key], name)]
                for name, times in first_events.items()
            }
            return _Batch(self.blank, frames, seen, self._until)

        planned = self.batches.split(reach, positions)
        tasks = (
            joblib.delayed(_work_on)(pack(frames), work_for(part), part)
            for batch in tqdm(planned, "batches", leave=False, disable=len(planned) < 3 or None)
            for part, frames in self.batches.fetch(reach, batch, others_for)
        )
        yield from joblib.Parallel(return_as="generator", batch_size=1, pre_dispatch="n_jobs")(tasks)

    def _parsed(self, name: str, stored: pd.Series) -> pd.Series:
        """A column with its dates read as the sample's were."""
        table, column = self.sample.tables[name], str(stored.name)
        is_date = table.df[column].dtype.kind == "M"
        return as_times(stored, f"{name}.{column}", table.dates.get(column)) if is_date else stored

    def _stand_in_for_rows(self) -> None:
        tables = self.sample.tables
        self.tables = {name: _TableInStore(table, partial(self._frame, name)) for name, table in tables.items()}
        vars(self).update({name: _OfAllRows(self, name) for name in ("links", "times", "stamps")})

    def _frame(self, name: str) -> pd.DataFrame:
        self._check_room([name])
        return self.with_rows({**self.store.blanks, name: self.store.rows[name].whole()}).tables[name].df

    def _check_room(self, names: Collection[str]) -> None:
        needed = BYTES_A_CELL * sum(self.store.rows[name].cells for name in names)
        if hasattr(os, "sysconf") and needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2:
            raise DataError(
                f"This needs all the rows of {', '.join(names)} at once, about {needed / 1e9:.0f} GB. Labels, features "
                "and predictions work in batches, and db.sample holds some entities with all their rows."
            )


@dataclass
class _Batch:
    """What a worker is sent."""

    blank: Database
    frames: Mapping[str, pd.DataFrame]
    first_events: Mapping[str, np.ndarray]
    until: pd.Timestamp | None

    def open(self) -> Database:
        db = self.blank.with_rows(self.frames)
        db = db if self.until is None else db.until(self.until)
        db._first_events.update(self.first_events)
        return db


def _work_on[Result](
    batch: _Batch, work: Callable[[Database], Result], positions: np.ndarray
) -> tuple[np.ndarray, Result]:
    return positions, work(batch.open())


def _first_seen(name: str, keys: pd.Index, db: Database) -> np.ndarray:
    return np.append(db.first_seen(name), NEVER)[db.keys_of(name).get_indexer(keys)]


def _readable(table: Table) -> list[str]:
    return [c for c in table.attributes if kind_of(table.df[c], categorical=c in table.categorical) is not None]


class _TableInStore(Table):
    def __init__(self, sampled: Table, fetch: Callable[[], pd.DataFrame]) -> None:
        stated = {field.name: getattr(sampled, field.name) for field in fields(Table) if field.name != "df"}
        vars(self).update(stated, _sampled=sampled, _fetch=fetch)

    @cached_property
    def df(self) -> pd.DataFrame:
        return vars(self)["_fetch"]()

    @property
    def attributes(self) -> list[str]:
        return list(vars(self)["_sampled"].attributes)


class _OfAllRows(Mapping[str, Any]):
    """One of a database's mappings from tables to arrays. To ask which tables are in it fetches nothing."""

    def __init__(self, db: LargeDatabase, attribute: str) -> None:
        self.db, self.attribute = db, attribute
        self.names = list(getattr(db.sample, attribute))

    def __getitem__(self, name: str) -> Any:
        return getattr(self.db.in_memory, self.attribute)[name]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)
