"""Choose the columns that each context shows, when a table is too wide for one."""

import numpy as np
from numpy.random import Generator
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from relpfn.estimators.contexts import without_gaps
from relpfn.features.warp import Warp

NEAR_COPY = 0.985  # rank correlation


def draw_columns(rng: Generator, x: np.ndarray, y: np.ndarray, size: int, count: int) -> list[np.ndarray]:
    """`count` sets of at most `size` columns. The best are in all of them, and the others take turns."""
    if x.shape[1] <= size:
        return [np.arange(x.shape[1])] * count
    ranked = rank_columns(rng, x, y, limit=size // 2 + count * (size - size // 2))
    if len(ranked) <= size:
        return [ranked] * count
    core, rest = ranked[: size // 2], ranked[size // 2 :]
    turns = np.resize(rest, (count, size - len(core)))
    return [np.concatenate([core, turn]) for turn in turns]


def rank_columns(rng: Generator, x: np.ndarray, y: np.ndarray, limit: int) -> np.ndarray:
    """The `limit` columns that a small forest finds most useful, best first, with near-copies left out.

    `y` holds class codes as integers, or a numeric label as floats.
    """
    rows = sample_rows(rng, y, 10_000)
    x, y = without_gaps(x[rows]), y[rows]
    is_number = y.dtype.kind == "f"
    forest = (RandomForestRegressor if is_number else RandomForestClassifier)(
        64,
        max_features="sqrt",
        min_samples_leaf=8 if len(y) > 200 else 1,
        max_samples=min(len(y), 3000),
        random_state=rng.integers(2**31),
        n_jobs=-1,
    )
    forest.fit(x, Warp.fit(y).apply(y) if is_number else y)
    order = np.argsort(-forest.feature_importances_, kind="stable")[: 4 * limit]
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
