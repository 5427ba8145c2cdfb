"""Choose the rows that each context shows the backbone, when a training set is too long for one.

A decision tree cuts the training rows into regions of similar rows. Each region gets a context of its own, and a query
is shown only the context of its region. So a query costs one short context, however many rows were used.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import logit
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from relpfn.features.warp import Warp

RARE_SHARE = 0.25  # a rare class is given up to this much of a sample
RECENCY = 3.0  # the newest rows are e^3 times as likely to be drawn as the oldest
OUTSIDERS = 0.12  # the share of a local context kept for rows of other regions, which show the wider trend
GAP = -1e16  # how a tree sees a missing value: below every encoded one


@dataclass(frozen=True)
class Region:
    """The rows for which a context answers. With no bounds, that is all of them."""

    bounds: tuple[tuple[int, float, bool], ...] = ()  # a column of the context, a threshold, and whether rows lie above

    def rows_inside(self, x: np.ndarray, columns: np.ndarray) -> np.ndarray:
        rows = np.arange(len(x))
        for column, threshold, above in self.bounds:
            values = without_gaps(x[rows, columns[column]]).astype(np.float64)  # a threshold lies between two float32
            rows = rows[(values > threshold) == above]
        return rows


@dataclass(frozen=True)
class Context:
    """Labelled rows, as the backbone is shown them."""

    label: int  # for classes, the one that `y` marks; for a number, the sign by which `y` was multiplied
    columns: np.ndarray
    x: np.ndarray
    y: np.ndarray  # boolean for classes, float for a number
    offset: float = 0.0  # added to the logits, to undo the oversampling of a rare class
    region: Region = field(default_factory=Region)
    on_residuals: bool = False  # for a number: whether the backbone is asked through `OnResiduals`

    @cached_property
    def warp(self) -> Warp:
        return Warp.fit(self.y)

    def shown_labels(self) -> np.ndarray:
        return self.y if self.y.dtype == bool else self.warp.apply(self.y)


class Sampler:
    """Weighted draws of training rows. Recent rows are likelier, and rows that were drawn wait their turn."""

    def __init__(self, rng: Generator, count: int, times: np.ndarray | None) -> None:
        self.rng = rng
        self.recency = recency(count, times)
        self.preference = self.recency.copy()

    def draw(self, size: int, among: np.ndarray | None = None) -> np.ndarray:
        among = np.arange(len(self.preference)) if among is None else among
        priority = self.preference[among] + self.rng.gumbel(size=len(among))  # Gumbel's trick: no row comes twice
        rows = among[np.argsort(-priority)[:size]]
        self.preference[rows] -= RECENCY / 2
        return np.asarray(self.rng.permutation(rows))

    def draw_both_classes(self, size: int, y: np.ndarray) -> tuple[np.ndarray, float]:
        """Rows for the boolean labels `y`, with more than its share of a rare class, and the offset that undoes it."""
        if len(y) <= size:
            return self.draw(size), 0.0
        is_rare = y if y.mean() < 0.5 else ~y
        rare_rows = min(is_rare.sum(), max(1, round(size * max(RARE_SHARE, is_rare.mean()))))
        rows = np.r_[
            self.draw(rare_rows, np.flatnonzero(is_rare)), self.draw(size - rare_rows, np.flatnonzero(~is_rare))
        ]
        true_rate, drawn_rate = np.average(y, weights=np.exp(self.recency)), y[rows].mean()
        return self.rng.permutation(rows), float(logit(true_rate) - logit(drawn_rate))


def split_rows(rng: Generator, x: np.ndarray, y: np.ndarray, size: int) -> Iterator[tuple[Region, np.ndarray]]:
    """Regions that cover every possible row, each with the at most `size` rows of its context, in random order."""
    if len(y) <= size:
        yield Region(), rng.permutation(len(y))
        return
    own_rows = size - int(OUTSIDERS * size)
    # A leaf is split while it has twice the least number of rows, so leaves come out at `own_rows` or fewer.
    tree = DecisionTreeRegressor(
        min_samples_leaf=max(1, own_rows // 2), max_features=0.5, random_state=rng.integers(2**31)
    )
    tree.fit(without_gaps(x), y if y.dtype == bool else Warp.fit(y).apply(y))
    for region in _leaves(tree, 0, Region()):
        inside = region.rows_inside(x, np.arange(x.shape[1]))
        outside = np.setdiff1d(np.arange(len(y)), inside, assume_unique=True)
        rows = np.r_[rng.permutation(inside)[:own_rows], rng.permutation(outside)[: size - own_rows]]
        yield region, rng.permutation(rows)


def recency(count: int, times: np.ndarray | None) -> np.ndarray:
    """The logarithm of each row's weight."""
    return np.zeros(count) if times is None else np.asarray(RECENCY * rankdata(times) / count)


def without_gaps(x: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(x), np.float32(GAP), x)


def _leaves(tree: DecisionTreeRegressor, node: int, region: Region) -> Iterator[Region]:
    nodes = tree.tree_
    if nodes.children_left[node] < 0:
        yield region
        return
    for child, above in ((nodes.children_left[node], False), (nodes.children_right[node], True)):
        bound = (int(nodes.feature[node]), float(nodes.threshold[node]), above)
        yield from _leaves(tree, child, Region((*region.bounds, bound)))
