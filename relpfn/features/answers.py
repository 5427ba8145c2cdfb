"""Answer a question for entities at their cutoffs, looking ahead of each cutoff or back from it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from relpfn.data.database import Database
from relpfn.data.dates import DAY
from relpfn.data.table import DataError
from relpfn.features.columns_as_of import ColumnsAsOf, as_numbers, as_truth, evaluate
from relpfn.features.expressions import Column, Expression
from relpfn.features.history import Queries, take
from relpfn.features.questions import Events, Measure, measures

MAX_LINKS = 3


class Answers:
    """A question about the rows of one entity table, ready to be asked at any cutoff."""

    def __init__(self, db: Database, entity: str, question: Expression, ahead: bool) -> None:
        self.question, self.attributes = question, ColumnsAsOf(db, entity)
        sorted_events = cache(lambda table, via: EventLog(db, entity, table, via))
        self.measures = {
            id(measure): _measuring(db, measure, sorted_events(measure.events.table, measure.events.via), ahead)
            for measure in measures(question)
        }

    def at(self, rows: np.ndarray, cutoff: int) -> Any:
        def read(leaf: Expression) -> Any:
            if isinstance(leaf, Column):
                return self.attributes.read(leaf, rows, cutoff)
            return self.measures[id(leaf)](cutoff)[rows]

        return evaluate(self.question, read)


class EventLog:
    """The rows of a timed table that belong to some entity, in order of time."""

    def __init__(self, db: Database, entity: str, table: str, via: str | None = None) -> None:
        require_time(db, table)
        owners, times = follow(db, table, path_to(db, table, entity, via)), db.times[table]
        rows = np.flatnonzero(owners >= 0)
        self.rows = rows[np.argsort(times[rows], kind="stable")]
        self.owners, self.times = owners[self.rows], times[self.rows]
        self.entities = len(db.tables[entity].df)

    def between(self, start: int, stop: int) -> slice:
        return slice(*np.searchsorted(self.times, [start, stop]))


def measure_events(db: Database, entity: str, measure: Measure, asked: Queries, ahead: bool) -> np.ndarray:
    """The measure over the window that starts (`ahead`) or ends at each cutoff."""
    answers, values = Answers(db, entity, measure, ahead), np.empty(len(asked.rows))
    for cutoff in np.unique(asked.cutoffs):
        values[asked.cutoffs == cutoff] = answers.at(asked.rows[asked.cutoffs == cutoff], cutoff)
    return values


def require_time(db: Database, table: str) -> None:
    if table not in db.times:
        reason = "has no time" if table in db.tables else f"does not exist; the tables are {', '.join(db.tables)}"
        raise DataError(f"A question needs dated rows, but table {table!r} {reason}.")


def path_to(db: Database, table: str, target: str, via: str | None = None) -> tuple[str, ...]:
    """The foreign keys that lead from `table` to `target`: those that `via` names, or the one shortest path."""
    db.keys_of(target)
    paths: dict[str, tuple[str, ...]] = {}
    walks: list[tuple[tuple[str, ...], str]] = [((), table)]
    for _ in range(MAX_LINKS):
        walks = [((*path, key), to) for path, at in walks for key, to in db.tables[at].foreign_keys.items()]
        paths |= {".".join(path): path for path, at in walks if at == target}
        if paths and via is None:
            break
    if via in paths:
        return paths[via]
    if via is None and len(paths) == 1:
        return next(iter(paths.values()))
    choice = f"Pass via= one of {', '.join(map(repr, paths))}." if paths else "No path of up to three links joins them."
    raise DataError(f"Which rows of {table!r} belong to a row of {target!r}? {choice}")


def follow(db: Database, table: str, path: tuple[str, ...]) -> np.ndarray:
    """For each row of `table`, the row that `path` leads to, or -1."""
    rows = np.arange(len(db.tables[table].df))
    for key in path:
        rows, table = take(db.links[table][key], rows, -1), db.tables[table].foreign_keys[key]
    return rows


def window_of(db: Database, events: Events, cutoffs: Any, ahead: bool) -> tuple[Any, Any]:
    """Where the window of `events` starts and stops. Of dates without a clock, it holds whole days only."""
    start, stop = (cutoffs, cutoffs + events.duration) if ahead else (cutoffs - events.duration, cutoffs)
    if not is_clockless(db, events.table):
        return start, stop
    if db.end_of(events.table) % DAY:  # the days are another zone's: take those that begin within the window
        return (start + DAY, stop + DAY) if ahead else (start, stop)
    return (start + -start % DAY, stop + -stop % DAY) if ahead else (start - start % DAY, stop - stop % DAY)


def is_clockless(db: Database, name: str) -> bool:
    """Whether the rows are dated by their day alone, be it their own or a parent's."""
    table = db.tables[name]
    if table.time_column:
        return bool(table.clockless)
    dated_parents = [parent for parent in table.foreign_keys.values() if db.tables[parent].time_column]
    return bool(dated_parents) and bool(db.tables[max(dated_parents, key=lambda parent: db.sizes[parent])].clockless)


def _measuring(db: Database, measure: Measure, log: EventLog, ahead: bool) -> Callable[[int], Any]:
    """A function from a cutoff to the measure of every entity."""
    table = measure.events.table
    columns, condition = ColumnsAsOf(db, table), measure.events.condition
    subject = measure.subject(db.tables[table].df.columns)

    def at(cutoff: int) -> Any:
        start, stop = window_of(db, measure.events, cutoff, ahead)
        window = log.between(start, stop)
        rows, owners = log.rows[window], log.owners[window]
        if condition is not None:
            kept = as_truth(columns.evaluate(condition, rows, stop))
            rows, owners = rows[kept], owners[kept]
        if subject is None:
            return np.bincount(owners, minlength=log.entities)
        values = columns.evaluate(subject, rows, stop)
        if measure.statistic in ("distinct", "mode"):
            return _of_categories(measure.statistic, values, owners, log.entities)
        return _of_numbers(measure.statistic, as_numbers(values).astype(float), owners, log.entities)

    return at


def _of_numbers(statistic: str, values: np.ndarray, owners: np.ndarray, entities: int) -> np.ndarray:
    present = ~np.isnan(values)
    values, owners = values[present], owners[present]
    if statistic in ("min", "max"):
        extremes = np.full(entities, np.nan)
        (np.fmin if statistic == "min" else np.fmax).at(extremes, owners, values)
        return extremes
    totals = np.bincount(owners, values, entities).astype(float)
    if statistic == "sum":
        return totals
    counts = np.bincount(owners, minlength=entities)
    return np.asarray(totals / np.where(counts, counts, np.nan))


def _of_categories(statistic: str, values: Any, owners: np.ndarray, entities: int) -> Any:
    codes, labels = pd.factorize(values)
    present, levels = codes >= 0, max(1, len(labels))
    pairs, first, counts = np.unique((owners * levels + codes)[present], return_index=True, return_counts=True)
    owners, codes = np.divmod(pairs, levels)
    if statistic == "distinct":
        return np.bincount(owners, minlength=entities)
    best_first = np.lexsort((first, -counts))
    found, best = np.unique(owners[best_first], return_index=True)
    modes = np.full(entities, None, object)
    modes[found] = np.asarray(labels, object)[codes[best_first[best]]]
    return modes
