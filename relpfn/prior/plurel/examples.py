"""The paper's tasks: one column of a PluRel table or database becomes a binary target."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.random import Generator

from relpfn.data.database import Database
from relpfn.features.encoding import Encoding
from relpfn.features.plan import make_plan
from relpfn.features.synthesis import Synthesis
from relpfn.prior.tabular import Example


def table_examples(rng: Generator, table: pd.DataFrame) -> Iterator[Example]:
    """A task for each column that can be a target, in random order."""
    values = table.to_numpy(float)
    for column in rng.permutation(table.shape[1]):
        label = binarise(rng, table.iloc[:, column].to_numpy())
        if label is not None:
            yield _example(list(np.delete(values, column, 1).T), label)


def database_examples(rng: Generator, db: Database, rows: int, width: int) -> Iterator[Example]:
    """A task for each column that can be a target, in random order, with `width` of its table's DFS columns."""
    targets = [(name, column) for name, table in db.tables.items() for column in table.attributes]
    for name, column in (targets[index] for index in rng.permutation(len(targets))):
        df = db.tables[name].df
        chosen = rng.permutation(len(df))[:rows]
        label = binarise(rng, df[column].to_numpy()[chosen]) if len(chosen) == rows else None
        features = [] if label is None else _flatten(rng, db, name, column, chosen)
        if label is not None and features:
            # Too few columns are repeated, not padded with zeros.
            yield _example([features[index] for index in np.resize(rng.permutation(len(features)), width)], label)


def binarise(rng: Generator, values: np.ndarray) -> np.ndarray | None:
    """Integers: one category against the rest. Floats: above the median. None if a class would have under two rows."""
    present = values[~np.isnan(values)]
    label = values == rng.choice(present) if values.dtype.kind == "i" else values > np.median(present)
    return label if 2 <= label.sum() <= len(present) - 2 else None


def _flatten(rng: Generator, db: Database, name: str, target: str, rows: np.ndarray) -> list[np.ndarray]:
    """The columns that vary. A timed row is described as it arrives; any other, at a moment in the later half."""
    if name in db.times:
        cutoffs = db.times[name][rows] + 1
    else:
        moments = np.concatenate(list(db.times.values()))
        cutoffs = rng.choice(moments[moments >= np.median(moments)], len(rows)) + 1
    plan = make_plan(db, name, int(cutoffs.max()), "paper", 2, [target])
    return [
        f.values for f in Synthesis(db, plan).features(rows, cutoffs) if (f.values > np.fmin.reduce(f.values)).any()
    ]


def _example(features: list[np.ndarray], label: np.ndarray) -> Example:
    columns = [Encoding.of_numbers(values).scaled(values) for values in features]
    return Example(np.column_stack(columns), label.astype(np.float32))
