"""Labels from a question about events, with no joins to write.

A question looks at `[cutoff, cutoff + length)`, and the population at `[cutoff - length, cutoff)`.
"""

import operator
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relpfn.data.columns import to_numbers
from relpfn.data.database import Database
from relpfn.data.dates import ALWAYS, NEVER, from_ticks
from relpfn.data.durations import as_duration
from relpfn.data.table import DataError, DataWarning, require_columns
from relpfn.features.history import History, Queries, take
from relpfn.features.scans import STATISTICS

DEFAULT_CUTOFFS = 12
MAX_PAIRS = 50_000_000  # entities times cutoffs


@dataclass(frozen=True)
class Events:
    """An entity's rows in `table` during a window of this `length`.

    `where` keeps rows whose columns have given values. `via` picks the path when there are several: a foreign key
    of `table`, or two joined by a dot. Compare `count()`, `sum(column)` or `mean(column)` with a number to ask.
    """

    table: str
    length: str | pd.Timedelta
    where: Mapping[str, Any] | None = None
    via: str | None = None

    def count(self) -> "Measure":
        return Measure(self, "count", None)

    def sum(self, column: str) -> "Measure":
        return Measure(self, "sum", column)

    def mean(self, column: str) -> "Measure":
        return Measure(self, "mean", column)


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda measure, threshold: Condition(compare, (measure, threshold))


@dataclass(frozen=True, eq=False)
class Measure:
    events: Events
    statistic: str
    column: str | None

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


@dataclass(frozen=True, eq=False)
class Condition:
    """A yes-or-no question. Combine several with `&`, `|` and `~`."""

    operation: Callable[..., Any]
    operands: tuple[Any, ...]

    __and__, __or__ = _comparison(operator.and_), _comparison(operator.or_)

    def __invert__(self) -> "Condition":
        return Condition(operator.invert, (self,))

    def __bool__(self) -> bool:
        raise TypeError("Combine conditions with & and |, each in parentheses, not with `and`, `or` or a < b < c.")

    def measures(self) -> list[Measure]:
        nested = [measure for part in self.operands if isinstance(part, Condition) for measure in part.measures()]
        return nested + [part for part in self.operands if isinstance(part, Measure)]

    def answer(self, measure: Callable[[Measure], np.ndarray]) -> np.ndarray:
        parts = (
            part.answer(measure)
            if isinstance(part, Condition)
            else measure(part)
            if isinstance(part, Measure)
            else part
            for part in self.operands
        )
        return np.asarray(self.operation(*parts))


def make_rows(db: Database, entity: str, cutoffs: Any = None, among: Condition | None = None) -> pd.DataFrame:
    """One row for each cutoff and each entity that exists by then and meets `among`: the rows to predict.

    By default the cutoff is the end of the data: just after the last row of the tables in `among`, or of any table.
    """
    if cutoffs is None:
        tables = (
            list(db.times or db.tables) if among is None else [measure.events.table for measure in among.measures()]
        )
        moments = np.array([max(_last_time(db, table) for table in tables) + 1])
    else:
        moments = _ticks(db, cutoffs)
    return _frame(db, entity, _population(db, entity, moments, among))


def make_labels(
    db: Database,
    entity: str,
    question: Condition,
    cutoffs: Any = None,
    among: Condition | None = None,
    data_end: Any = None,
) -> pd.DataFrame:
    """The rows of `make_rows`, with the question's answer as `label` and the moment it is known as `window_end`.

    By default there are up to 12 cutoffs, a window apart, and the last window closes as the data ends.
    A cutoff whose window runs past the data is left out. The data ends with the last row of the tables asked about,
    unless `data_end` says up to when they are complete.

    >>> orders = pd.DataFrame({"customer_id": [1, 2, 2], "at": ["2024-01-05", "2024-01-09", "2024-02-20"]})
    >>> db = Database({"customers": pd.DataFrame({"customer_id": [1, 2]}), "orders": orders})
    >>> churn = Events("orders", "30 days").count() == 0
    >>> make_labels(db, "customers", churn, "2024-02-01", data_end="2024-04-01")
       customer_id     cutoff window_end  label
    0            1 2024-02-01 2024-03-02   True
    1            2 2024-02-01 2024-03-02  False
    """
    if not isinstance(question, Condition):
        raise TypeError('A question is a comparison, such as Events("orders", "90 days").count() == 0.')
    events = [measure.events for measure in question.measures()]
    horizon = max(as_duration(e.length, "A window's length") for e in events)
    end = min(_last_time(db, e.table) for e in events) + 1 if data_end is None else int(_ticks(db, data_end)[0])
    if cutoffs is None:
        moments = end - horizon * np.arange(DEFAULT_CUTOFFS, 0, -1)
        moments = moments[moments > min(int(db.times[e.table].min(initial=NEVER)) for e in events)]
        if not len(moments):
            raise DataError(
                f"Table {events[0].table!r} covers less time than the question's window. Ask about a shorter one."
            )
    else:
        moments = _ticks(db, cutoffs)
    closed = moments + horizon <= end
    if not closed.all():
        message = f"The data ends at {from_ticks(np.array([end - 1]), db.zoned)[0]}, before the window of "
        if not closed.any():
            raise DataError(message + "any cutoff has closed. Choose earlier cutoffs.")
        warnings.warn(
            message + f"{(~closed).sum()} cutoffs has closed. They are not labelled.", DataWarning, stacklevel=2
        )
    queries = _population(db, entity, moments[closed], among)
    label = question.answer(lambda measure: measure_events(db, entity, measure, queries, ahead=True))
    return _frame(db, entity, queries).assign(window_end=from_ticks(queries.cutoffs + horizon, db.zoned), label=label)


def _ticks(db: Database, cutoffs: Any) -> np.ndarray:
    several = isinstance(cutoffs, Iterable) and not isinstance(cutoffs, str)
    return np.unique(db.ticks(pd.Series(list(cutoffs) if several else [cutoffs]), "cutoffs"))


def _population(db: Database, entity: str, moments: np.ndarray, among: Condition | None) -> Queries:
    size = len(db.keys_of(entity))
    if size * len(moments) > MAX_PAIRS:
        raise DataError(
            f"{size:,} rows of {entity!r} at {len(moments):,} cutoffs exceed {MAX_PAIRS:,}. Use fewer cutoffs."
        )
    moment, rows = np.nonzero(db.times_of(entity) < moments[:, None])
    queries = Queries(rows, moments[moment], size)
    if among is None:
        return queries
    chosen = among.answer(lambda measure: measure_events(db, entity, measure, queries, ahead=False))
    return Queries(rows[chosen], queries.cutoffs[chosen], size)


def _frame(db: Database, entity: str, queries: Queries) -> pd.DataFrame:
    table = db.tables[entity]
    keys = table.df[table.primary_key].iloc[queries.rows].reset_index(drop=True)
    return keys.to_frame().assign(cutoff=from_ticks(queries.cutoffs, db.zoned))


def _last_time(db: Database, table: str) -> int:
    if table not in db.times:
        reason = "has no time" if table in db.tables else f"does not exist; the tables are {', '.join(db.tables)}"
        raise DataError(f"A question needs dated rows, but table {table!r} {reason}.")
    return int(db.times[table][db.times[table] != NEVER].max(initial=ALWAYS))


def measure_events(db: Database, entity: str, measure: Measure, asked: Queries, ahead: bool) -> np.ndarray:
    """The measure over the window that starts (`ahead`) or ends at each cutoff."""
    events, length = measure.events, as_duration(measure.events.length, "A window's length")
    _last_time(db, events.table)
    df, times = db.tables[events.table].df, db.times[events.table]
    require_columns(df, events.table, [measure.column, *(events.where or {})])
    for column, wanted in (events.where or {}).items():
        matches = df[column].isin(wanted if isinstance(wanted, list | tuple | set) else [wanted]).to_numpy(bool)
        if not matches.any():
            raise DataError(f"No row has {events.table}.{column} equal to {wanted!r}.")
        times = np.where(matches, times, NEVER)
    queries = Queries(asked.rows, asked.cutoffs + length * ahead, asked.table_size)
    history = History(queries, queries.owner_of_row[_owners(db, entity, events)], times)
    window = history.since([length])
    if measure.column is None:
        return np.asarray(history.stop - window[0])
    values = to_numbers(df[measure.column], f"{events.table}.{measure.column}")[history.rows]
    mean, total = history.numbers(values, window)[len(STATISTICS) :]
    return np.asarray(mean if measure.statistic == "mean" else np.where(np.isnan(total), 0, total))


def _owners(db: Database, entity: str, events: Events) -> np.ndarray:
    """The entity row of each event, one or two links away."""
    links, keys = db.links[events.table], db.tables[events.table].foreign_keys
    paths = {key: links[key] for key, parent in keys.items() if parent == entity}
    if not paths or events.via:
        for key, parent in keys.items():
            onward = (second for second, to in db.tables[parent].foreign_keys.items() if to == entity)
            paths |= {f"{key}.{second}": take(db.links[parent][second], links[key], -1) for second in onward}
    if events.via in paths or (events.via is None and len(paths) == 1):
        return paths[events.via or next(iter(paths))]
    choice = (
        f"Pass via= one of {', '.join(map(repr, paths))}."
        if paths
        else "No path of one or two foreign keys joins them."
    )
    raise DataError(f"Which rows of {events.table!r} belong to a row of {entity!r}? {choice}")
