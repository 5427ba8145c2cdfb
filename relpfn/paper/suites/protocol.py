"""The two kinds of real task, and the protocol by which either is cut into a context and queries."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from relpfn.data.database import Database
from relpfn.features.encoding import encode, fit_encodings
from relpfn.features.synthesizer import FeatureSynthesizer

MAX_ROWS = 20_000  # of a split; contexts and queries are samples anyway


class Flat(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    train_rows: int  # the first rows are the training split; 0 if the task has no fixed split

    def save(self, path: Path) -> None:
        np.savez(path, x=self.x, y=self.y, train_rows=self.train_rows)

    @classmethod
    def load(cls, path: Path) -> "Flat":
        with np.load(path) as stored:
            return cls(stored["x"], stored["y"], int(stored["train_rows"]))


@dataclass(frozen=True)
class SingleTask:
    x: pd.DataFrame
    y: pd.Series

    def flatten(self) -> Flat:
        rows = _at_most(len(self.x))
        x = self.x.iloc[rows].set_axis([f"x{index}" for index in range(self.x.shape[1])], axis=1)
        return Flat(encode(x, fit_encodings(x)), _binary(self.y)[rows], 0)


@dataclass(frozen=True)
class RelationalTask:
    db: Database
    train: pd.DataFrame
    test: pd.DataFrame
    entity: str
    key: str
    time: str | None
    target: str
    frozen_at: str | None = None  # RelBench hides everything later, even from later test rows
    links: Mapping[str, str] | None = None  # further keys on the rows, and their tables
    columns: Sequence[str] = ()  # further facts on the rows

    def flatten(self) -> Flat:
        """The paper's DFS, frozen if the task says so. Every choice is made from the training split."""
        read = [column for column in (self.key, self.time, *(self.links or ()), *self.columns) if column]
        train, test = (rows.iloc[_at_most(len(rows))] for rows in (self.train, self.test))
        rows = pd.concat([train, test], ignore_index=True)
        db = self.db
        if self.frozen_at is not None and (rows[self.time] > pd.Timestamp(self.frozen_at)).any():
            db = db.until(pd.Timestamp(self.frozen_at))
        answer = [self.target] if self.target in db.sample.tables[self.entity].df else []
        synthesizer = FeatureSynthesizer(
            db, self.entity, self.key, self.time, "paper", target=answer, links=self.links, columns=self.columns
        )
        x = synthesizer.fit(train[read]).transform(rows[read])
        matrix = encode(x, fit_encodings(x.iloc[: len(train)]))
        distinct = ~pd.Index([column.tobytes() for column in matrix[: len(train)].T]).duplicated()
        return Flat(matrix[:, distinct], _binary(rows[self.target]), len(train))


class SuiteTask(NamedTuple):
    """A task that has not been loaded yet."""

    benchmark: str  # single_table or relational
    name: str
    load: Callable[[], SingleTask | RelationalTask]
    version: str = ""  # changes when the data does


def split(flat: Flat, context: int, queries: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Row positions of a uniformly drawn context, and of the queries."""
    order = np.random.default_rng(seed).permutation(flat.train_rows or len(flat.y))
    if flat.train_rows:
        return order[:context], flat.train_rows + _at_most(len(flat.y) - flat.train_rows, queries)
    context = min(context, 2 * len(order) // 3)
    return order[:context], order[context : context + queries]


def _at_most(rows: int, limit: int = MAX_ROWS) -> np.ndarray:
    return np.arange(rows) if rows <= limit else np.random.default_rng(0).permutation(rows)[:limit]


def _binary(labels: pd.Series) -> np.ndarray:
    classes, codes = np.unique(np.asarray(labels), return_inverse=True)
    if len(classes) != 2:
        raise ValueError(f"The target {labels.name!r} has {len(classes)} classes, not two.")
    return codes.astype(np.float32)
