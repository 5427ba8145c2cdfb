"""Choose the columns that each context shows, when a table is too wide for one."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn.tree import ExtraTreeRegressor

from relpfn.estimators.contexts import recency, without_gaps
from relpfn.features.warp import Warp

NEAR_COPY = 0.985  # rank correlation
ROUNDS = 100  # of boosting


def draw_columns(rng: Generator, x: np.ndarray, y: np.ndarray, size: int, count: int, times: Any) -> list[np.ndarray]:
    """`count` sets of at most `size` columns. The best are in all of them, and the others take turns."""
    if x.shape[1] <= size:
        return [np.arange(x.shape[1])] * count
    ranked = rank_columns(rng, x, y, limit=size // 2 + count * (size - size // 2), times=times)
    if len(ranked) <= size:
        return [ranked] * count
    core, rest = ranked[: size // 2], ranked[size // 2 :]
    turns = np.resize(rest, (count, size - len(core)))
    return [np.concatenate([core, turn]) for turn in turns]


def rank_columns(rng: Generator, x: np.ndarray, y: np.ndarray, limit: int, times: Any = None) -> np.ndarray:
    """The `limit` most useful columns, best first, with near-copies left out. Recent rows count for more.

    `y` holds class codes as integers, or a numeric label as floats.
    """
    rows = sample_rows(rng, y, 20_000)
    x, y = without_gaps(x[rows]), y[rows]
    target = Warp.fit(y).apply(y)[:, None] if y.dtype.kind == "f" else _indicators(y)
    preference = recency(len(y), None if times is None else times[rows]) / 2
    order = np.argsort(-_boosting_gains(rng, _binned(rng, x), target, preference), kind="stable")[: 4 * limit]
    ranks = unit_ranks(x[np.ix_(rng.permutation(len(x))[:2000], order)])
    copies = np.abs(ranks.T @ ranks) > NEAR_COPY
    kept: list[int] = []
    for index in range(len(order)):
        if not copies[index, kept].any():
            kept.append(index)
    return np.asarray(order[kept[:limit]])


def sample_rows(rng: Generator, y: np.ndarray, size: int) -> np.ndarray:
    """At most `size` rows. Classes that do not all fit get equal shares."""
    if len(y) <= size:
        return np.arange(len(y))
    if y.dtype.kind == "f":
        return rng.permutation(len(y))[:size]
    classes = np.unique(y)
    return np.concatenate([rng.permutation(np.flatnonzero(y == label))[: size // len(classes)] for label in classes])


def unit_ranks(x: np.ndarray) -> np.ndarray:
    """Each column's ranks, centred and of length one, so that a product of two is their rank correlation."""
    ranks = rankdata(x, axis=0)
    ranks -= ranks.mean(0)
    return np.asarray(ranks / (np.linalg.norm(ranks, axis=0) + 1e-9))


def _boosting_gains(rng: Generator, bins: np.ndarray, target: np.ndarray, preference: np.ndarray) -> np.ndarray:
    """How much each column lowers the squared error of small boosted trees.

    Each tree fits what the earlier ones left, so a column is credited only for what it adds. A forest would
    spend the list on the many aggregates that say the same thing.
    """
    width, gains, residual = len(bins), np.zeros(len(bins)), target - target.mean(0)
    shown = min(width, max(24, width // 4), 200)
    chance = softmax(preference) * min(3000, len(target))  # that a row is shown to a tree
    for _ in range(ROUNDS):
        columns, rows = rng.permutation(width)[:shown], np.flatnonzero(rng.random(len(target)) < chance)
        x = bins[columns].astype(np.float32).T
        tree = ExtraTreeRegressor(max_depth=4, min_samples_leaf=1 + min(len(rows) // 40, 15), max_features=1.0)
        tree.set_params(random_state=rng.integers(2**31)).fit(x[rows], residual[rows], check_input=False)
        gains[columns] += tree.tree_.compute_feature_importances(normalize=False)
        residual -= 0.1 * tree.predict(x, check_input=False).reshape(residual.shape)
    return gains


def _binned(rng: Generator, x: np.ndarray) -> np.ndarray:
    """(columns, rows): each value's place among 32 quantiles, so that random thresholds fall where the rows are."""
    sample = np.sort(x[rng.permutation(len(x))[:1024]], axis=0)
    edges = sample[np.linspace(0, len(sample) - 1, 32).astype(int)]
    return np.array([np.unique(cuts).searchsorted(column) for cuts, column in zip(edges.T, x.T, strict=True)], np.uint8)


def _indicators(codes: np.ndarray) -> np.ndarray:
    """(rows, classes). Of two classes, one says it all."""
    indicators = np.eye(codes.max() + 1)[codes]
    return indicators[:, 1:] if indicators.shape[1] == 2 else indicators
