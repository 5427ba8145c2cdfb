"""From a database and (entity, cutoff) rows to a flat frame of features."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from relpfn.data.database import Database
from relpfn.data.dates import ALWAYS, NEVER
from relpfn.data.table import DataError, require_columns
from relpfn.features.batched import Asked, features_in_batches, is_large
from relpfn.features.feature import Feature, Wanted
from relpfn.features.plan import Plan, Primitives, make_plan
from relpfn.features.synthesis import Synthesis
from relpfn.features.timing import calendar, repeated_cycles


def dfs(
    db: Database,
    rows: pd.DataFrame,
    entity: str,
    key: str | None = None,
    time: str | None = None,
    primitives: Primitives = "rich",
    depth: int = 2,
    target: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Features of each row's entity, from what existed strictly before that row's cutoff.

    `key` and `time` name columns of `rows`; `key` defaults to the entity's primary key. `target` names columns of
    the entity table that hold the answer, and so reach no feature. The result has the index of `rows`.

    >>> customers = pd.DataFrame({"customer_id": [1, 2]})
    >>> orders = pd.DataFrame({"customer_id": 1, "placed_at": ["2024-01-05", "2024-02-01"], "amount": [10, 30]})
    >>> rows = pd.DataFrame({"customer_id": [1, 2], "cutoff": "2024-02-01"})
    >>> db = Database({"customers": customers, "orders": orders})
    >>> dfs(db, rows, entity="customers", time="cutoff")[["count(orders)", "mean(orders.amount)"]]
       count(orders)  mean(orders.amount)
    0            1.0                 10.0
    1            0.0                  NaN
    """
    positions, cutoffs = locate(db, rows, entity, key, time)
    exclude = [target] if isinstance(target, str) else list(target)
    require_columns(db.sample.tables[entity].df, entity, exclude)
    plan = make_plan(db.sample, entity, int(cutoffs.max(initial=ALWAYS)), primitives, depth, exclude)
    cycles = repeated_cycles(cutoffs) if plan.calendar else []
    describe = partial(_describe, replace(plan, sees_itself=True), cycles, key, time)
    if is_large(db):
        return to_frame(features_in_batches(db, plan, Wanted(), Asked(rows, positions), describe), rows.index)
    return to_frame(describe(db, rows), rows.index)


def _describe(
    plan: Plan, cycles: list[str], key: str | None, time: str | None, db: Database, rows: pd.DataFrame
) -> Iterator[Feature]:
    positions, cutoffs = locate(db, rows, plan.entity, key, time)
    features = Synthesis(db, plan).describe(plan.entity, positions, cutoffs)
    return Wanted().choose(chain(features, calendar("cutoff", cutoffs, cycles)))


def locate(
    db: Database, rows: pd.DataFrame, entity: str, key: str | None, time: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position in the entity table (-1 if it is not there), and its cutoff."""
    db.keys_of(entity)
    key = key or db.tables[entity].primary_key
    if not isinstance(rows, pd.DataFrame):
        raise DataError(f"rows must be a DataFrame with a column {key!r}, not {type(rows).__name__}.")
    require_columns(rows, "rows", [key, time])
    if time is None and db.times:
        name = next(iter(db.times))
        raise DataError(
            f"Without cutoffs, features would read all of {name}.{db.tables[name].time_column}, the future included. "
            "Pass time=<the column of rows with each cutoff>, or state time_column=None for every table."
        )
    cutoffs = np.full(len(rows), NEVER) if time is None else db.ticks(rows[time], f"rows.{time}")
    return db.find(entity, rows[key], f"rows.{key}"), cutoffs


def to_frame(features: Iterable[Feature], index: pd.Index) -> pd.DataFrame:
    columns: dict[str, object] = {}
    for name, values, labels in features:
        if labels is None:
            columns[name] = values
            continue
        codes = np.nan_to_num(values, nan=-1).astype(np.int64)
        used = np.bincount(codes + 1, minlength=len(labels) + 1)[1:] > 0  # the others may be labels from the future
        columns[name] = pd.Categorical.from_codes(
            np.append(np.cumsum(used) - 1, -1)[codes], labels[used], validate=False
        )
    return pd.DataFrame(columns, index=index, copy=False)
