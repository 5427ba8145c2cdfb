"""Deep Feature Synthesis: walk the schema from the entity, and yield one feature at a time.

A row reaches a feature only if it, and every row on the path to it, existed strictly before the cutoff. A step to a
parent is named by its foreign key, and a step to children by their table: `mean(region_id.customers.age)`.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from relpfn.data.columns import to_codes, to_numbers
from relpfn.data.database import Database
from relpfn.data.dates import ALWAYS, DAY, NEVER, as_times, has_zone, to_ticks
from relpfn.data.keys import as_text
from relpfn.data.table import DataError, require_columns
from relpfn.features.history import Changes, History, Queries, take
from relpfn.features.plan import WINDOWS, Plan
from relpfn.features.scans import STATISTICS


class Feature(NamedTuple):
    name: str
    values: np.ndarray  # float64, NaN for missing; positions in `labels` if there are any
    labels: pd.Index | None = None


class Synthesis:
    def __init__(self, db: Database, plan: Plan) -> None:
        for name, planned in plan.tables.items():
            if name not in db.tables:
                raise DataError(f"Table {name!r} was there at fit, and is missing from this database.")
            require_columns(db.tables[name].df, name, list(planned.kinds))
        self.db, self.plan, self.rich = db, plan, plan.primitives == "rich"
        self._codes = cache(lambda name, column: to_codes(db.tables[name].df[column]))

    def features(self, rows: np.ndarray, cutoffs: np.ndarray) -> Iterator[Feature]:
        """The features of these rows of the entity table. Which ones there are does not depend on the rows."""
        seen: set[str] = set()
        entity = self.plan.entity
        for feature in self._describe(entity, self._existing(entity, rows, cutoffs), "", self.plan.depth):
            name = feature.name
            while name in seen:  # a column may happen to be called `count(orders)`
                name += "'"
            seen.add(name)
            yield feature._replace(name=name)

    def _describe(self, name: str, queries: Queries, prefix: str, depth: int) -> Iterator[Feature]:
        """A row's own values, its parents' description, and its children's aggregates."""
        table = self.db.tables[name]
        for column, kind in self.plan.tables[name].kinds.items():
            if kind == "date":
                yield _days_since(prefix + column, take(self._dates(name, column), queries.rows, NEVER), queries)
            else:
                yield self._read(name, column, queries.rows, prefix)
        if table.time_column:
            yield _days_since(prefix + table.time_column, take(self.db.times[name], queries.rows, NEVER), queries)
        if not depth:
            return
        for key, parent in table.foreign_keys.items():
            above = self._existing(parent, take(self.db.links[name][key], queries.rows, -1), queries.cutoffs)
            yield from self._describe(parent, above, f"{prefix}{key}.", depth - 1)
        recency = []
        for child, key in self.db.children(name):
            path, history = prefix + self._step(child, key), self._children(child, key, queries)
            yield from self._aggregate(child, key, history, path, detailed=not prefix)
            if depth > 1:
                yield from self._other_parents(child, key, history, path)
                yield from self._grandchildren(child, history, path)
            if self.rich and not prefix and child in self.db.times:
                recency.append(history.days_since(history.stop - 1))
        if len(recency) > 1:
            yield Feature("days_since_last(any table)", np.fmin.reduce(recency))

    def _aggregate(self, name: str, via: str, history: History, path: str, detailed: bool) -> Iterator[Feature]:
        """Aggregates of one table's rows. Only the entity's own children are `detailed`."""
        count = history.stop - history.start
        yield Feature(f"count({path})", count.astype(float))
        windows = self.plan.tables[name].windows
        if self.rich and name in self.db.times:
            for label, start in zip(windows, history.since([WINDOWS[label] for label in windows]), strict=True):
                yield Feature(f"count({path}, last {label})", (history.stop - start).astype(float))
            yield from _timing(history, path, detailed)
        yield from self._columns(
            name, history, history.rows, path, windows if detailed else windows[1:][-2:-1], detailed
        )
        if not (self.rich and detailed):
            return
        for key, parent in self.db.tables[name].foreign_keys.items():
            if key != via:
                linked, rows = self._through(name, key, history)
                distinct = linked.categories(np.where(rows < 0, np.nan, rows), len(self.db.tables[parent].df))[2]
                yield Feature(f"distinct({path}.{key})", distinct)
        for column in (column for column, kind in self.plan.tables[name].kinds.items() if kind == "date"):
            passed = history.delayed(self._dates(name, column)[history.rows])
            yield Feature(f"count({path}.{column})", (passed.stop - passed.start).astype(float))
            yield Feature(f"days_since_last({path}.{column})", passed.days_since(passed.stop - 1))

    def _columns(
        self, name: str, history: History, rows: np.ndarray, path: str, windows: list[str], detailed: bool
    ) -> Iterator[Feature]:
        """Aggregates of a table's columns, where `rows` gives its row for each entry of `history`."""
        plan = self.plan.tables[name]
        starts = history.since([WINDOWS[label] for label in windows]) if self.rich else None
        timed = self.rich and bool(windows or name in self.db.times)
        wanted = (
            {"mean", "min", "max"}
            | ({"last"} if timed else set())
            | ({"sum", "std"} if self.rich and detailed else set())
        )
        for column in (column for column, kind in plan.kinds.items() if kind != "date"):
            subject, values, labels = self._read(name, column, rows, f"{path}.")
            if labels is None:
                out = history.numbers(values, starts)
                yield from (Feature(f"{s}({subject})", out[i]) for i, s in enumerate(STATISTICS) if s in wanted)
                yield from _windowed("mean", subject, windows, out[len(STATISTICS) :: 2])
                if detailed:
                    yield from _windowed("sum", subject, windows, out[len(STATISTICS) + 1 :: 2])
                continue
            mode, last, distinct = history.categories(values, len(labels))
            yield Feature(f"mode({subject})", mode, labels)
            if self.rich:
                yield Feature(f"distinct({subject})", distinct)
            if timed:
                yield Feature(f"last({subject})", last, labels)
            for level in plan.shares.get(column, ()):
                matches = np.isin(values, np.flatnonzero(as_text(labels) == level))
                out = history.numbers(np.where(np.isnan(values), np.nan, matches), starts)
                yield Feature(f"share({subject}={level})", out[0])
                yield from _windowed("share", f"{subject}={level}", windows, out[len(STATISTICS) :: 2])

    def _other_parents(self, child: str, via: str, history: History, path: str) -> Iterator[Feature]:
        """Down, then up: the mean price of the products that a customer bought."""
        for key, parent in self.db.tables[child].foreign_keys.items():
            if key != via:
                linked, rows = self._through(child, key, history)
                yield from self._columns(parent, linked, rows, f"{path}.{key}", [], detailed=False)
                if self.rich and self.db.tables[parent].time_column and child in self.db.times:
                    born, moment = take(self.db.times[parent], rows, NEVER), linked.times
                    out = linked.numbers(np.where(born == NEVER, np.nan, (moment - born) / DAY), linked.since([]))
                    yield from (Feature(f"{s}(age({path}.{key}))", out[STATISTICS.index(s)]) for s in ("mean", "last"))

    def _grandchildren(self, child: str, history: History, path: str) -> Iterator[Feature]:
        """Down twice: over all grandchildren at once, and over each child's own aggregates."""
        size = len(self.db.tables[child].df)
        for name, key in self.db.children(child):
            slot_of_row = np.full(size + 1, -1)
            slot_of_row[history.rows] = np.arange(len(history.rows))
            step, slot = self._step(name, key), slot_of_row[self.db.links[name][key]]
            rows = np.flatnonzero(slot >= 0)
            slot = slot[rows]
            times = np.maximum(self.db.times_of(name)[rows], history.times[slot])
            flat = History(history.queries, history.owner[slot], times, rows)
            yield from self._aggregate(name, key, flat, f"{path}.{step}", detailed=False)

            changes = Changes(history, slot, times, size)
            inner = self._children(name, key, changes.inner)
            for feature in self._inner(name, inner, step):
                subject = f"{path}.{feature.name}"
                if feature.labels is not None:
                    yield Feature(f"mode({subject})", changes.mode(feature.values, len(feature.labels)), feature.labels)
                    continue
                for outer, values in zip(STATISTICS, changes.numbers(feature.values), strict=False):
                    if outer == "mean" or not feature.name.startswith(outer):  # the max of maxima is there already
                        yield Feature(f"{outer}({subject})", values)

    def _inner(self, name: str, history: History, path: str) -> Iterator[Feature]:
        """The aggregates that change only when a row arrives, and so can be aggregated again."""
        yield Feature(f"count({path})", (history.stop - history.start).astype(float))
        for column in (column for column, kind in self.plan.tables[name].kinds.items() if kind != "date"):
            subject, values, labels = self._read(name, column, history.rows, f"{path}.")
            if labels is None:
                yield from (
                    Feature(f"{s}({subject})", out) for s, out in zip(STATISTICS, history.numbers(values), strict=False)
                )
            else:
                yield Feature(f"mode({subject})", history.categories(values, len(labels))[0], labels)

    def _children(self, child: str, key: str, queries: Queries) -> History:
        return History(queries, queries.owner_of_row[self.db.links[child][key]], self.db.times_of(child))

    def _through(self, child: str, key: str, history: History) -> tuple[History, np.ndarray]:
        """`history` with each row waiting for its parent along `key`, and those parents."""
        link, parent = self.db.links[child][key], self.db.tables[child].foreign_keys[key]
        if parent in self.db.times:
            history = history.delayed(take(self.db.times[parent], link[history.rows], ALWAYS))
        return history, link[history.rows]

    def _existing(self, name: str, rows: np.ndarray, cutoffs: np.ndarray) -> Queries:
        exists = take(self.db.times_of(name), rows, NEVER) < cutoffs
        return Queries(np.where(exists, rows, -1), cutoffs, len(self.db.tables[name].df))

    def _step(self, child: str, key: str) -> str:
        links = self.db.tables[child].foreign_keys
        ambiguous = links[key] == child or list(links.values()).count(links[key]) > 1
        return f"{child}[{key}]" if ambiguous else child

    def _read(self, name: str, column: str, rows: np.ndarray, prefix: str) -> Feature:
        if self.plan.tables[name].kinds[column] == "number":
            return Feature(prefix + column, take(to_numbers(self.db.tables[name].df[column], f"{name}.{column}"), rows))
        codes, labels = self._codes(name, column)
        return Feature(prefix + column, take(codes, rows), labels)

    def _dates(self, name: str, column: str) -> np.ndarray:
        dates = as_times(self.db.tables[name].df[column], f"{name}.{column}")
        ticks = to_ticks(dates)
        if has_zone(dates) != self.db.zoned:  # wait until the moment has passed in every zone
            ticks = np.minimum(ticks + DAY * 14 // 24, NEVER)
        return ticks


def _days_since(name: str, ticks: np.ndarray, queries: Queries) -> Feature:
    if (queries.cutoffs == NEVER).all() and len(ticks):  # no cutoffs: the date itself is the feature
        return Feature(f"day({name})", np.where(ticks < NEVER, ticks / DAY, np.nan))
    return Feature(f"days_since({name})", np.where(ticks < queries.cutoffs, (queries.cutoffs - ticks) / DAY, np.nan))


def _timing(history: History, path: str, detailed: bool) -> Iterator[Feature]:
    last, first = history.days_since(history.stop - 1), history.days_since(history.start)
    yield Feature(f"days_since_last({path})", last)
    yield Feature(f"days_since_first({path})", first)
    if not detailed:
        return
    # Rows with one timestamp are one visit: the lines of an invoice, say.
    new = np.ones(len(history.times), bool)
    new[1:] = (history.times[1:] != history.times[:-1]) | (history.owner[1:] != history.owner[:-1])
    number = np.append(0, np.cumsum(new))
    visits = number[history.stop] - number[history.start]
    gap = (first - last) / np.where(visits > 1, visits - 1, np.nan)
    before_last = take(np.flatnonzero(new), number[history.stop] - 1, 0) - 1
    yield Feature(f"distinct_times({path})", visits.astype(float))
    yield Feature(f"days_since_second_last({path})", history.days_since(before_last))
    yield Feature(f"mean_gap({path})", gap)
    yield Feature(f"gaps_since_last({path})", last / gap)
    yield Feature(f"times_per_day({path})", visits / first)


def _windowed(statistic: str, subject: str, windows: list[str], values: np.ndarray) -> Iterator[Feature]:
    for label, row in zip(windows, values, strict=True):
        yield Feature(f"{statistic}({subject}, last {label})", row)
