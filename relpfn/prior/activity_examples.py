"""An analyst's tasks: a question about the next weeks, rich DFS, and queries that come later than the context."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.stats import rankdata

from relpfn.data.database import Database
from relpfn.data.dates import DAY
from relpfn.features.answers import measure_events
from relpfn.features.history import Queries
from relpfn.features.plan import make_plan
from relpfn.features.questions import Events
from relpfn.features.synthesis import Synthesis
from relpfn.prior.activity import DAYS, PERIODS, START, sample_event_database
from relpfn.prior.tabular import Example, log_uniform

TASKS_PER_DATABASE = 4
NUMERIC_TASKS_PER_DATABASE = 6


def event_examples(rng: Generator, context: int, queries: int, width: int, numeric: bool = False) -> Iterator[Example]:
    """An endless stream, of yes/no questions or of numeric ones."""
    while True:
        db = sample_event_database(rng, int(log_uniform(rng, 300, 2500)))
        horizon = int(rng.choice([2, 4, 6, 12]))
        first_test = int(rng.integers(PERIODS // 2, PERIODS - horizon, endpoint=True))
        train = np.arange(first_test - horizon, 7, -rng.choice([2, horizon]))[: int(log_uniform(rng, 2, 30))]
        test = np.arange(first_test, PERIODS - horizon + 1, horizon)[: rng.choice([1, 1, 3, 20])]
        lookback = max(4, int(rng.choice([horizon, 2 * horizon, PERIODS])))
        past, future = _population(db, train, lookback), _population(db, test, lookback)
        if len(past.rows) < context or len(future.rows) < queries // 2:
            continue
        known = rng.permutation(len(past.rows))[: 2 * context]
        asked = np.resize(rng.permutation(len(future.rows)), queries)
        rows = Queries(
            np.r_[past.rows[known], future.rows[asked]],
            np.r_[past.cutoffs[known], future.cutoffs[asked]],
            past.table_size,
        )
        plan = make_plan(db, "entities", int(past.cutoffs.max()), "rich" if rng.random() < 0.85 else "paper", 2, ())
        x = np.column_stack([feature.values for feature in Synthesis(db, plan).features(rows.rows, rows.cutoffs)])
        if numeric:
            for _ in range(NUMERIC_TASKS_PER_DATABASE):
                yield from _numeric_example(
                    rng, x, _measure(rng, db, rows, horizon, 0.6)[1], len(known), context, width
                )
            continue
        for _ in range(TASKS_PER_DATABASE):
            label = _ask(rng, db, rows, horizon)
            chosen = np.r_[rng.permutation(len(known))[:context], len(known) + np.arange(queries)]
            if 2 <= label[chosen[:context]].sum() <= context - 2:
                columns = _screen(rng, x[chosen[:context]], label[chosen[:context]], width)
                if len(columns) == width:
                    yield Example(x[np.ix_(chosen, columns)].astype(np.float32), label[chosen].astype(np.float32))


def _population(db: Database, periods: np.ndarray, lookback: int) -> Queries:
    """Those who were active in the last `lookback` periods."""
    size = len(db.tables["entities"].df)
    cutoffs = START.astype(np.int64) + periods * DAYS * DAY
    everyone = Queries(np.tile(np.arange(size), len(cutoffs)), np.repeat(cutoffs, size), size)
    lately = Events("events0", pd.Timedelta(days=DAYS * lookback))
    active = measure_events(db, "entities", lately.count(), everyone, ahead=False) > 0
    return Queries(everyone.rows[active], everyone.cutoffs[active], size)


def _measure(rng: Generator, db: Database, rows: Queries, horizon: int, column_share: float) -> tuple[bool, np.ndarray]:
    """Whether it is a count, and a measure of each row's next events: their number, or a column's sum or mean."""
    name = str(rng.choice([name for name, table in db.tables.items() if table.time_column == "at"]))
    table, events = db.tables[name], Events(name, pd.Timedelta(days=DAYS * horizon))
    numbers = [column for column in table.attributes if table.df[column].dtype.kind == "f"]
    if numbers and rng.random() < column_share:
        measure = (events.sum if rng.random() < 0.6 else events.mean)(str(rng.choice(numbers)))
    else:
        measure = events.count()
    return measure.column is None, measure_events(db, "entities", measure, rows, ahead=True)


def _ask(rng: Generator, db: Database, rows: Queries, horizon: int) -> np.ndarray:
    counted, values = _measure(rng, db, rows, horizon, 0.4)
    threshold = 0 if counted and rng.random() < 0.7 else np.quantile(np.nan_to_num(values), rng.uniform(0.3, 0.95))
    return np.asarray((values > threshold) ^ (rng.random() < 0.5))


def _numeric_example(
    rng: Generator, x: np.ndarray, y: np.ndarray, known: int, context: int, width: int
) -> Iterator[Example]:
    """One example, if enough rows have a label. The first `known` rows are the past, and the others are asked."""
    labelled = np.flatnonzero(~np.isnan(y))  # a mean over no events is no label
    past, future = labelled[labelled < known], labelled[labelled >= known]
    queries = len(y) - known
    if len(past) < context or len(future) < queries // 4:
        return
    past, future = rng.permutation(past)[:context], np.resize(future, queries)
    if (y[past] != np.median(y[past])).sum() < 4:
        return
    columns = _screen(rng, x[past], rankdata(y[past]), width)
    if len(columns) == width:
        chosen = np.r_[past, future]
        yield Example(x[np.ix_(chosen, columns)].astype(np.float32), y[chosen] * rng.choice([-1.0, 1.0]))


def _screen(rng: Generator, x: np.ndarray, label: np.ndarray, width: int) -> np.ndarray:
    """Varying columns, often favouring those that look useful, as the estimator's screening does."""
    varying = np.flatnonzero((x > np.fmin.reduce(x)).any(0))
    squashed = np.arcsinh(np.nan_to_num(x[:, varying]))
    link = np.abs((label - label.mean()) @ squashed) / (squashed.std(0) + 1e-9)
    return np.asarray(
        varying[np.argsort(-rng.choice([0, 2, 4]) * np.log(link + 1e-9) - rng.gumbel(size=len(varying)))[:width]]
    )
