"""Rows to predict and labels to learn from, with no joins to write.

A question looks at `[cutoff, cutoff + length)`, and the population at `[cutoff - length, cutoff)`.
"""

import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from relpfn.data.database import Database
from relpfn.data.dates import DAY, NEVER, from_ticks
from relpfn.data.durations import Duration
from relpfn.data.table import DataError, DataWarning
from relpfn.features.answers import Answers, window_of
from relpfn.features.batched import is_large, rows_in_batches
from relpfn.features.columns_as_of import as_truth
from relpfn.features.expressions import Expression
from relpfn.features.question_checks import check_question, hindsight_in, reach_of
from relpfn.features.questions import Filter, as_condition, as_question, measures

DEFAULT_CUTOFFS = 12
MAX_PAIRS = 50_000_000  # entities times cutoffs
ROUND_UNITS = (DAY, DAY // 24, 60_000_000, 1_000_000, 1)


def make_rows(db: Database, entity: str, cutoffs: Any = None, among: Filter | None = None) -> pd.DataFrame:
    """One row for each cutoff and each entity that exists by then and meets `among`: the rows to predict.

    By default the cutoff is the first round moment after the end of the data.
    """
    population = as_condition(among, "among")
    check_question(db, entity, population)
    moments = np.array([present_moment(db, population)]) if cutoffs is None else _ticks(db, cutoffs)
    if cutoffs is not None and db.times and moments[0] < db.end_of():
        _refuse_hindsight(db, entity, population)
    _check_size(db, entity, moments)
    return answer_rows(db, entity, moments, population)


def make_labels(
    db: Database,
    entity: str,
    question: Expression | str,
    cutoffs: Any = None,
    among: Filter | None = None,
    data_end: Any = None,
) -> pd.DataFrame:
    """The rows of `make_rows`, with the question's answer as `label` and the moment it is known as `window_end`.

    By default there are up to 12 round cutoffs, a window apart, and the last window closes as the data ends.
    A cutoff whose window runs past the data is left out. The data ends where the tables asked about do, unless
    `data_end` says up to when they are complete.

    >>> from relpfn import Events
    >>> orders = pd.DataFrame({"customer_id": [1, 2, 2], "at": ["2024-01-05", "2024-01-09", "2024-02-20"]})
    >>> db = Database({"customers": pd.DataFrame({"customer_id": [1, 2]}), "orders": orders})
    >>> churn = Events("orders", "30 days").count() == 0
    >>> make_labels(db, "customers", churn, "2024-02-01", data_end="2024-04-01")
       customer_id     cutoff window_end  label
    0            1 2024-02-01 2024-03-02   True
    1            2 2024-02-01 2024-03-02  False
    """
    question, population = as_question(question), as_condition(among, "among")
    check_question(db, entity, question)
    check_question(db, entity, population)
    _refuse_hindsight(db, entity, population)
    tables = [measure.events.table for measure in measures(question)]
    end = min(map(db.end_of, tables)) if data_end is None else int(_ticks(db, data_end)[0])
    if cutoffs is None:
        horizon = max((measure.events.duration for measure in measures(question)), key=lambda length: length.about)
        moments = past_cutoffs(db, tables, horizon, end)
    else:
        moments = _closed(db, question, _ticks(db, cutoffs), end)
    _check_size(db, entity, moments)
    labels = answer_rows(db, entity, moments, population, question)
    if unanswered := int(labels["label"].isna().sum()):
        message = f"{question} has no value in {unanswered:,} of {len(labels):,} rows, such as those with no event."
        warnings.warn(f"{message} They are not labelled.", DataWarning, stacklevel=2)
        labels = labels.dropna(subset="label", ignore_index=True)
    for subject, evidence in list(hindsight_in(db, entity, question).items())[:1]:
        message = f"The labels read today's {subject} ({evidence}). They will not serve as features of later rows."
        warnings.warn(message, DataWarning, stacklevel=2)
        labels["known_at"] = from_ticks(np.array([max(end, db.end_of())]), db.zoned)[0]
    return labels.infer_objects()


def answer_rows(
    db: Database, entity: str, moments: np.ndarray, among: Expression | None, question: Expression | None = None
) -> pd.DataFrame:
    """The population at each of `moments` and, if there is a `question`, its answers."""
    if is_large(db):
        answer = partial(answer_rows, entity=entity, moments=moments, among=among, question=question)
        return rows_in_batches(db, reach_of(db, entity, [among, question]), answer)
    table, born = db.tables[entity], first_known(db, entity)
    members = None if among is None else Answers(db, entity, among, ahead=False)
    answers = None if question is None else Answers(db, entity, question, ahead=True)
    chosen, labels = [], []
    for moment in moments:
        rows = np.flatnonzero(born < moment)
        if members is not None:
            rows = rows[as_truth(members.at(rows, moment))]
        if answers is not None:
            labels.append(np.asarray(answers.at(rows, moment)))
        chosen.append(rows)
    sizes = [len(rows) for rows in chosen]
    keys = table.df[table.primary_key].iloc[np.concatenate(chosen)].reset_index(drop=True)
    frame = keys.to_frame().assign(cutoff=from_ticks(np.repeat(moments, sizes), db.zoned))
    if question is None:
        return frame
    window_end = np.repeat(_window_end(db, question, moments), sizes)
    return frame.assign(window_end=from_ticks(window_end, db.zoned), label=np.concatenate(labels))


def first_known(db: Database, name: str) -> np.ndarray:
    """When each row is first known to exist. An undated one shows itself by its first event, or as the data ends.

    To count it any earlier would be a leak: those without a past would be just those who are about to arrive.
    """
    seen = db.first_seen(name)
    return np.where(seen == NEVER, db.end_of() - 1, seen) if db.row_times[name].source == "first event" else seen


def present_moment(db: Database, among: Expression | None = None) -> int:
    """The end of the tables in `among`, or else of the database, rounded up by too little to look like a lull."""
    events = [measure.events for measure in measures(among)]
    if not db.times:
        raise DataError("No table has a time, so there is no cutoff to choose.")
    end = max((db.end_of(event.table) for event in events), default=db.end_of())
    span = end - min(_start_of(db, name) for name, table in db.tables.items() if table.time_column)
    unit = _round_unit(min(event.duration.about for event in events) // 7 if events else span // 100)
    return -(-end // unit) * unit


def past_cutoffs(db: Database, tables: list[str], horizon: Duration, end: int) -> np.ndarray:
    """Round moments a `horizon` apart, oldest first. The last window closes by `end`."""
    end -= end % _round_unit(horizon.about)
    moments = np.array([end - horizon * back for back in range(DEFAULT_CUTOFFS, 0, -1)])
    moments = moments[moments > min(_start_of(db, table) for table in tables)]
    if not len(moments):
        raise DataError(f"Table {tables[0]!r} covers less time than a window of {horizon}. Ask about a shorter one.")
    return moments


def _start_of(db: Database, table: str) -> int:
    return int(db.sample.times[table].min(initial=NEVER))


def _round_unit(longest: int) -> int:
    return next(unit for unit in ROUND_UNITS if unit <= max(1, longest))


def _refuse_hindsight(db: Database, entity: str, among: Expression | None) -> None:
    for subject, evidence in hindsight_in(db, entity, among).items():
        raise DataError(
            f"`among` cannot pick past rows by {subject}, because nobody can say when it was known: {evidence}. "
            "Pick them by their events or, if it was known from the start, list it under `fixed` in the schema."
        )


def _ticks(db: Database, cutoffs: Any) -> np.ndarray:
    several = isinstance(cutoffs, Iterable) and not isinstance(cutoffs, str)
    moments = np.unique(db.ticks(pd.Series(list(cutoffs) if several else [cutoffs]), "cutoffs"))
    if not len(moments):
        raise DataError("cutoffs is empty.")
    return moments


def _window_end(db: Database, question: Expression, moments: np.ndarray) -> np.ndarray:
    stops = [window_of(db, measure.events, moments, ahead=True)[1] for measure in measures(question)]
    return np.asarray(np.max(stops, axis=0))


def _closed(db: Database, question: Expression, moments: np.ndarray, end: int) -> np.ndarray:
    """Those of `moments` whose window has closed by `end`."""
    closed = _window_end(db, question, moments) <= end
    if not closed.all():
        message = f"The data ends at {from_ticks(np.array([end]), db.zoned)[0].floor('s')}, before the window of "
        if not closed.any():
            raise DataError(message + "any cutoff has closed. Choose earlier cutoffs.")
        message += f"{(~closed).sum()} cutoffs has closed. They are not labelled."
        warnings.warn(message, DataWarning, stacklevel=3)
    return np.asarray(moments[closed])


def _check_size(db: Database, entity: str, moments: np.ndarray) -> None:
    size = len(db.keys_of(entity))
    if size * len(moments) > MAX_PAIRS:
        raise DataError(
            f"{size:,} rows of {entity!r} at {len(moments):,} cutoffs exceed {MAX_PAIRS:,}. Use fewer cutoffs."
        )
