"""Choose what each context shows the backbone, when a training set is too long or too wide for one."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier

RARE_SHARE = 0.25  # a rare class is given up to this much of a sampled context
RECENCY = 3.0  # the newest rows are e^3 times as likely to be drawn as the oldest
NEAR_COPY = 0.985  # rank correlation


@dataclass(frozen=True)
class Context:
    """The evidence for one class against the rest."""

    label: int
    columns: np.ndarray
    x: np.ndarray
    y: np.ndarray
    offset: float  # added to the logits, to undo the oversampling of a rare class


def draw_rows(
    rng: Generator, y: np.ndarray, size: int, count: int, times: np.ndarray | None
) -> list[tuple[np.ndarray, float]]:
    """`count` contexts for the boolean labels `y`, each as its rows and its logit offset."""
    if len(y) <= size:
        return [(rng.permutation(len(y)), 0.0) for _ in range(count)]
    rare = bool(y.mean() < 0.5)
    groups = [np.flatnonzero(y == rare), np.flatnonzero(y != rare)]
    wanted = min(len(groups[0]), max(1, round(size * max(RARE_SHARE, len(groups[0]) / len(y)))))
    sizes = [wanted, size - wanted]
    # Weighted draws without replacement (Gumbel's trick); rows that were used wait their turn.
    preference = np.zeros(len(y)) if times is None else RECENCY * rankdata(times) / len(y)
    base = np.average(y == rare, weights=np.exp(preference))
    offset = float(np.log(base / (1 - base)) - np.log(sizes[0] / sizes[1])) * (1 if rare else -1)
    contexts = []
    for _ in range(count):
        priority = preference + rng.gumbel(size=len(y))
        rows = np.concatenate([group[np.argsort(-priority[group])[:n]] for group, n in zip(groups, sizes, strict=True)])
        preference[rows] -= RECENCY / 2
        contexts.append((rng.permutation(rows), offset))
    return contexts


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
    """The `limit` columns that a small forest finds most useful, best first, with near-copies left out."""
    rows = sample_classes(rng, y, 10_000)
    x, y = np.nan_to_num(x[rows], nan=-1e16), y[rows]
    forest = RandomForestClassifier(
        64,
        min_samples_leaf=8 if len(y) > 200 else 1,
        max_samples=min(len(y), 3000),
        random_state=rng.integers(2**31),
        n_jobs=-1,
    )
    order = np.argsort(-forest.fit(x, y).feature_importances_, kind="stable")[: 4 * limit]
    ranks = rankdata(x[rng.permutation(len(x))[:2000]][:, order], axis=0)
    ranks -= ranks.mean(0)
    ranks /= np.linalg.norm(ranks, axis=0) + 1e-9
    copies = np.abs(ranks.T @ ranks) > NEAR_COPY
    kept: list[int] = []
    for index in range(len(order)):
        if not copies[index, kept].any():
            kept.append(index)
    return np.asarray(order[kept[:limit]])


def sample_classes(rng: Generator, y: np.ndarray, size: int) -> np.ndarray:
    """At most `size` rows, shared equally between the classes if they do not all fit."""
    if len(y) <= size:
        return np.arange(len(y))
    classes = np.unique(y)
    return np.concatenate([rng.permutation(np.flatnonzero(y == label))[: size // len(classes)] for label in classes])
