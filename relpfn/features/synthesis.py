"""Deep Feature Synthesis: walk the schema from the entity, and yield one feature at a time.

A row reaches a feature only if it, and every row on the path to it, was known strictly before the cutoff. The row that
is being described counts as known from its own time on, and so do its parents and its parts. A step to a parent is
named by its foreign key, and a step to children by their table: `mean(region_id.customers.age)`.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from relpfn.data.columns import to_codes, to_numbers
from relpfn.data.database import Database
from relpfn.data.dates import ALWAYS, DAY, NEVER, as_times, has_zone, to_ticks, without_placeholders
from relpfn.data.keys import as_text
from relpfn.data.known.row_times import known_ticks
from relpfn.data.table import DataError, require_columns
from relpfn.features.feature import Feature as Feature
from relpfn.features.feature import Wanted
from relpfn.features.history import Changes, History, Queries, take
from relpfn.features.plan import WINDOWS, Plan
from relpfn.features.scans import FIRST_WINDOW, STATISTICS
from relpfn.features.timing import calendar, days_between, rhythm

MOST_PAIRED_DATES = 5  # of a row's dates, between each two of which the time is a feature
MEAN, LAST = STATISTICS.index("mean"), STATISTICS.index("last")


class Synthesis:
    """`on_read` hears of each table that is aggregated, as (table, None), and of each (table, column) that is read."""

    def __init__(
        self,
        db: Database,
        plan: Plan,
        wanted: Wanted | None = None,
        on_read: Callable[[str, str | None], None] = lambda table, column: None,
    ) -> None:
        for name in plan.tables.keys() - db.tables.keys():
            raise DataError(f"Table {name!r} was there at fit, and is missing from this database.")
        self.db, self.plan, self.rich = db, plan, plan.primitives == "rich"
        self.wanted, self._on_read = wanted or Wanted(), on_read
        self._codes = cache(lambda name, column: to_codes(self._column(name, column)))

    def features(self, rows: np.ndarray, cutoffs: np.ndarray) -> Iterator[Feature]:
        """The features of these rows of the entity table. Which ones there are does not depend on the rows."""
        return self.wanted.choose(self.describe(self.plan.entity, rows, cutoffs))

    def describe(self, name: str, rows: np.ndarray, cutoffs: np.ndarray, prefix: str = "") -> Iterator[Feature]:
        """All about these rows of any planned table, and perhaps more than is wanted."""
        return self._describe(name, self.arrived(name, rows, cutoffs), prefix, self.plan.depth)

    def arrived(self, name: str, rows: np.ndarray, cutoffs: np.ndarray) -> Queries:
        """The rows that are asked about, without those that do not exist yet."""
        if self.plan.sees_itself:
            exists = (take(self.db.stamps_of(name), rows, NEVER) <= cutoffs) & (rows >= 0)
        else:
            exists = take(self.db.times_of(name), rows, NEVER) < cutoffs
        return Queries(np.where(exists, rows, -1), cutoffs, len(self.db.tables[name].df))

    def parents(self, name: str) -> dict[str, str]:
        """The links of a table that may be followed."""
        closed = self.plan.tables[name].closed_links if name in self.plan.tables else ()
        return {key: parent for key, parent in self.db.tables[name].foreign_keys.items() if key not in closed}

    def children(self, name: str) -> list[tuple[str, str]]:
        """The (table, foreign key) pairs that may be aggregated under a table."""
        planned = [(child, key) for child, key in self.db.children(name) if child in self.plan.tables]
        return [
            (child, key) for child, key in planned if not self.plan.tables[child].hidden and key in self.parents(child)
        ]

    def step(self, child: str, key: str) -> str:
        links = self.db.tables[child].foreign_keys
        ambiguous = links[key] == child or list(links.values()).count(links[key]) > 1
        return f"{child}[{key}]" if ambiguous else child

    def known(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """When each row of a table was known to rows other than its children, and its time as it is written."""
        self._on_read(name, None)
        times = self.db.first_seen(name)
        is_dated = self.db.row_times[name].source in ("column", "parents")
        return times, self.db.stamps_of(name) if is_dated else times

    def read(self, name: str, column: str, rows: np.ndarray, prefix: str = "") -> Feature:
        """A number or a category of these rows."""
        if self.plan.tables[name].kinds[column] == "number":
            return Feature(prefix + column, take(to_numbers(self._column(name, column), f"{name}.{column}"), rows))
        codes, labels = self._codes(name, column)
        return Feature(prefix + column, take(codes, rows), labels)

    def counts(self, name: str, history: History, path: str, detailed: bool) -> Iterator[Feature]:
        """How many rows a history has, and when."""
        yield Feature(f"count({path})", history.count)
        if self.rich and name in self.db.times and self.wanted.column(path):
            windows = self.plan.tables[name].windows
            for label, start in zip(windows, history.since([WINDOWS[label] for label in windows]), strict=True):
                yield Feature(f"count({path}, last {label})", (history.stop - start).astype(float))
            yield from rhythm(history, path, detailed)

    def columns(
        self, name: str, history: History, rows: np.ndarray, path: str, windows: list[str], detailed: bool
    ) -> Iterator[Feature]:
        """Aggregates of a table's columns, where `rows` gives its row for each entry of `history`."""
        plan = self.plan.tables[name]
        columns = [c for c, kind in plan.kinds.items() if kind != "date" and self.wanted.column(f"{path}.{c}")]
        starts = history.since([WINDOWS[label] for label in windows]) if self.rich and columns else None
        timed = self.rich and bool(windows or name in self.db.times)
        statistics = {"mean", "min", "max"}
        if timed:
            statistics |= {"last"}
        if self.rich and detailed:
            statistics |= {"sum", "std"}
        for column in columns:
            subject, values, labels = self.read(name, column, rows, f"{path}.")
            if labels is None:
                out = history.numbers(values, starts)
                yield from (Feature(f"{s}({subject})", out[i]) for i, s in enumerate(STATISTICS) if s in statistics)
                yield from _windowed("mean", subject, windows, _window_means(out))
                if detailed:
                    yield from _windowed("sum", subject, windows, _window_sums(out))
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
                yield Feature(f"share({subject}={level})", out[MEAN])
                yield from _windowed("share", f"{subject}={level}", windows, _window_means(out))

    def _describe(self, name: str, queries: Queries, prefix: str, depth: int) -> Iterator[Feature]:
        """A row's own values, its parents' description, and its children's aggregates."""
        is_asked_about = depth == self.plan.depth
        yield from self._own(name, queries, prefix, with_calendar=self.plan.calendar and is_asked_about)
        if not depth:
            return
        for key, parent in self.parents(name).items():
            if self.wanted.path(f"{prefix}{key}."):
                yield from self._describe(parent, self._above(name, key, queries), f"{prefix}{key}.", depth - 1)
        recency, any_table = [], self.rich and not prefix and self.wanted.column("any table")
        for child, key in self.children(name):
            path, is_recent = prefix + self.step(child, key), any_table and child in self.db.times
            if not (is_recent or self.wanted.path(path)):
                continue
            history = self._below(child, key, queries, as_it_arrives=self.plan.sees_itself and is_asked_about)
            yield from self._aggregate(child, key, history, path, detailed=is_asked_about)
            if depth > 1:
                yield from self._other_parents(child, key, history, path)
                yield from self._grandchildren(child, history, path)
            if is_recent:
                recency.append(history.days_since(history.stop - 1))
        if len(recency) > 1:
            yield Feature("days_since_last(any table)", np.fmin.reduce(recency))

    def _own(self, name: str, queries: Queries, prefix: str, with_calendar: bool) -> Iterator[Feature]:
        plan, time_column = self.plan.tables[name], self.db.tables[name].time_column
        dates: dict[str, np.ndarray] = {}  # as far as each query may see them
        for column, kind in plan.kinds.items():
            if not self.wanted.column(prefix + column):
                continue
            if kind != "date":
                yield self.read(name, column, queries.rows, prefix)
                continue
            known, stamps = (take(ticks, queries.rows, NEVER) for ticks in self._dates(name, column))
            if column in plan.planned:
                dates[prefix + column] = stamps
                yield Feature(f"days_until({prefix}{column})", days_between(queries.cutoffs, stamps))
            else:
                dates[prefix + column] = np.where(known < queries.cutoffs, stamps, NEVER)
                yield _days_since(prefix + column, dates[prefix + column], queries.cutoffs)
        if time_column:
            dates = {prefix + time_column: take(self.db.stamps[name], queries.rows, NEVER)} | dates
            yield _days_since(prefix + time_column, dates[prefix + time_column], queries.cutoffs)
        if with_calendar:
            for subject, ticks in dates.items():
                yield from calendar(subject, ticks)
            for first, second in combinations(list(dates)[:MOST_PAIRED_DATES], 2):
                yield Feature(f"days({first}→{second})", days_between(dates[first], dates[second]))

    def _aggregate(self, name: str, via: str, history: History, path: str, detailed: bool) -> Iterator[Feature]:
        """Aggregates of one table's rows. Only the own children of a row that is asked about are `detailed`."""
        plan = self.plan.tables[name]
        yield from self.counts(name, history, path, detailed)
        windows = plan.windows if detailed else middle_window(plan.windows)
        yield from self.columns(name, history, history.rows, path, windows, detailed)
        if not (self.rich and detailed):
            return
        for key, parent in self.parents(name).items():
            if key != via and self.wanted.column(f"{path}.{key}"):
                linked, rows = self._through(name, key, history)
                distinct = linked.categories(np.where(rows < 0, np.nan, rows), len(self.db.tables[parent].df))[2]
                yield Feature(f"distinct({path}.{key})", distinct)
        for column, kind in plan.kinds.items():
            if kind == "date" and self.wanted.column(f"{path}.{column}"):
                yield from self._second_date(name, column, history, f"{path}.{column}")

    def _second_date(self, name: str, column: str, history: History, subject: str) -> Iterator[Feature]:
        known, stamps = self._dates(name, column)
        passed = history.delayed(known[history.rows], stamps[history.rows])
        yield Feature(f"count({subject})", passed.count)
        yield Feature(f"days_since_last({subject})", passed.days_since(passed.stop - 1))
        if not self.plan.calendar:
            return
        seen = passed
        if column in self.plan.tables[name].planned:
            seen = history.delayed(np.where(stamps[history.rows] == NEVER, NEVER, ALWAYS))
            furthest = seen.numbers(stamps[seen.rows] / DAY)[STATISTICS.index("max")]
            yield Feature(f"count_ahead({subject})", seen.count - passed.count)
            yield Feature(f"days_until_last({subject})", furthest - history.queries.cutoffs / DAY)
        if name in self.db.times:
            out = seen.numbers(days_between(self.db.stamps[name][seen.rows], stamps[seen.rows]), seen.since([]))
            yield Feature(f"mean(days_to({subject}))", out[MEAN])
            yield Feature(f"last(days_to({subject}))", out[LAST])

    def _other_parents(self, child: str, via: str, history: History, path: str) -> Iterator[Feature]:
        """Down, then up: the mean price of the products that a customer bought."""
        for key, parent in self.parents(child).items():
            if key != via and self.wanted.path(f"{path}.{key}"):
                linked, rows = self._through(child, key, history)
                yield from self.columns(parent, linked, rows, f"{path}.{key}", [], detailed=False)
                if self.rich and self.db.tables[parent].time_column and child in self.db.times:
                    age = days_between(take(self.db.stamps[parent], rows, NEVER), linked.stamps)
                    out = linked.numbers(age, linked.since([]))
                    yield Feature(f"mean(age({path}.{key}))", out[MEAN])
                    yield Feature(f"last(age({path}.{key}))", out[LAST])

    def _grandchildren(self, child: str, history: History, path: str) -> Iterator[Feature]:
        """Down twice: over all grandchildren at once, and over each child's own aggregates."""
        size = len(self.db.tables[child].df)
        for name, key in self.children(child):
            step = self.step(name, key)
            at_once = self.wanted.path(f"{path}.{step}")
            by_child = self.wanted.path(f"{path}.") and self.wanted.path(step)
            if not (at_once or by_child):
                continue
            slot_of_row = np.full(size + 1, -1)
            slot_of_row[history.rows] = np.arange(len(history.rows))
            slot = slot_of_row[self.db.links[name][key]]
            rows = np.flatnonzero(slot >= 0)
            slot, (known, stamps) = slot[rows], self.known(name)
            times = np.maximum(known[rows], history.times[slot])
            if at_once:
                stamps = np.maximum(stamps[rows], history.stamps[slot])
                flat = History(history.queries, history.owner[slot], times, rows, stamps)
                yield from self._aggregate(name, key, flat, f"{path}.{step}", detailed=False)
            if by_child:
                changes = Changes(history, slot, times, size)
                for feature in self._inner(name, self._below(name, key, changes.inner), step):
                    yield from _outer(feature, changes, path)

    def _inner(self, name: str, history: History, path: str) -> Iterator[Feature]:
        """The aggregates that change only when a row arrives, and so can be aggregated again."""
        yield Feature(f"count({path})", history.count)
        for column, kind in self.plan.tables[name].kinds.items():
            if kind == "date" or not self.wanted.column(f"{path}.{column}"):
                continue
            subject, values, labels = self.read(name, column, history.rows, f"{path}.")
            if labels is None:
                for statistic, out in zip(STATISTICS, history.numbers(values), strict=False):
                    yield Feature(f"{statistic}({subject})", out)
            else:
                yield Feature(f"mode({subject})", history.categories(values, len(labels))[0], labels)

    def _above(self, name: str, key: str, queries: Queries) -> Queries:
        """The parents of the rows. One that is no younger than a row which has arrived was there before it."""
        db, parent = self.db, self.db.tables[name].foreign_keys[key]
        self._on_read(name, key)
        rows = take(db.links[name][key], queries.rows, -1)
        exists = take(db.times_of(parent), rows, NEVER) < queries.cutoffs
        if self.plan.sees_itself:
            exists |= take(db.stamps_of(parent), rows, NEVER) <= take(db.times_of(name), queries.rows, ALWAYS)
        return Queries(np.where(exists, rows, -1), queries.cutoffs, len(db.tables[parent].df))

    def _below(self, child: str, key: str, queries: Queries, as_it_arrives: bool = False) -> History:
        """The children of the rows. An order `as_it_arrives` has its lines with it."""
        self._on_read(child, key)
        (times, stamps), link, dating = self.known(child), self.db.links[child][key], self.db.row_times[child]
        if as_it_arrives and dating.source == "parents" and key in dating.links:
            parent = self.db.tables[child].foreign_keys[key]
            is_part = stamps <= take(self.db.times[parent], link, ALWAYS)
            times = np.where(is_part, take(self.db.stamps[parent], link, NEVER) - 1, times)
        return History(queries, queries.owner_of_row[link], times, stamps=stamps)

    def _through(self, child: str, key: str, history: History) -> tuple[History, np.ndarray]:
        """`history` with each row waiting for its parent along `key`, if that is younger, and those parents."""
        db, link, parent = self.db, self.db.links[child][key], self.db.tables[child].foreign_keys[key]
        self._on_read(child, key)
        if parent in db.times:
            known, stamps = (take(ticks[parent], link[history.rows], ALWAYS) for ticks in (db.times, db.stamps))
            is_younger = stamps > db.times_of(child)[history.rows]
            history = history.delayed(np.where(is_younger, known, ALWAYS), np.where(is_younger, stamps, ALWAYS))
        return history, link[history.rows]

    def _column(self, name: str, column: str) -> pd.Series:
        df = self.db.tables[name].df
        if column not in df:
            require_columns(df, name, [column])
        self._on_read(name, column)
        return df[column]

    def _dates(self, name: str, column: str) -> tuple[np.ndarray, np.ndarray]:
        """When each of a column's dates had passed, and the dates themselves."""
        dates = as_times(self._column(name, column), f"{name}.{column}")
        if self.db.trusted:
            known = stamps = to_ticks(dates)
        else:
            dates = without_placeholders(dates)
            known, stamps = known_ticks(dates), to_ticks(dates)
        if has_zone(dates) != self.db.zoned:  # wait until the moment has passed in every zone
            known, stamps = (np.minimum(ticks + DAY * 14 // 24, NEVER) for ticks in (known, stamps))
        return known, stamps


def middle_window(windows: list[str]) -> list[str]:
    """The one window that longer paths get: the second longest, of three or more."""
    return [windows[-2]] if len(windows) >= 3 else []


def _days_since(name: str, ticks: np.ndarray, cutoffs: np.ndarray) -> Feature:
    if (cutoffs == NEVER).all() and len(ticks):  # no cutoffs: the date itself is the feature
        return Feature(f"day({name})", np.where(ticks < NEVER, ticks / DAY, np.nan))
    return Feature(f"days_since({name})", days_between(ticks, cutoffs))


def _outer(inner: Feature, changes: Changes, path: str) -> Iterator[Feature]:
    subject = f"{path}.{inner.name}"
    if inner.labels is not None:
        yield Feature(f"mode({subject})", changes.mode(inner.values, len(inner.labels)), inner.labels)
        return
    for outer, values in zip(STATISTICS, changes.numbers(inner.values), strict=False):
        if outer == "mean" or not inner.name.startswith(outer):  # the max of maxima is there already
            yield Feature(f"{outer}({subject})", values)


def _window_means(scanned: np.ndarray) -> np.ndarray:
    return scanned[FIRST_WINDOW::2]


def _window_sums(scanned: np.ndarray) -> np.ndarray:
    return scanned[FIRST_WINDOW + 1 :: 2]


def _windowed(statistic: str, subject: str, windows: list[str], values: np.ndarray) -> Iterator[Feature]:
    for label, row in zip(windows, values, strict=True):
        yield Feature(f"{statistic}({subject}, last {label})", row)
