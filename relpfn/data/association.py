"""How much one column, alone, tells about a target. Cheap enough to ask of a hundred thousand columns."""

from collections.abc import Sequence

import numpy as np

from relpfn.jit import compiled

MAX_LEVELS = 8
EDGE_SAMPLE = 512


def as_target(values: np.ndarray, is_category: bool) -> np.ndarray:
    """(rows, k), centred: the ranks of a number, with missing lowest, or one column for each common category."""
    _, codes, counts = np.unique(np.where(np.isnan(values), -np.inf, values), return_inverse=True, return_counts=True)
    if is_category:
        target = (codes[:, None] == np.argsort(-counts, kind="stable")[:MAX_LEVELS]).astype(float)
    else:
        target = (np.cumsum(counts) - counts / 2)[codes, None] / len(values)
    return np.asarray(target - target.mean(0))


def rank_correlations(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
    """(first, second). A constant column has 0 with any other."""

    def directions(columns: Sequence[np.ndarray]) -> np.ndarray:
        ranks = np.hstack([as_target(np.asarray(column, float), is_category=False) for column in columns])
        return np.asarray(ranks / (np.linalg.norm(ranks, axis=0) + 1e-12))

    return np.asarray(directions(first).T @ directions(second))


def explained(features: np.ndarray, targets: list[np.ndarray], bins: int) -> np.ndarray:
    """(features, targets): the share of a target's variance that lies between the equal-sized bins of a feature.

    `features` is (features, rows), and missing values have a bin of their own. What chance would give is taken off.
    """
    rows = features.shape[1]
    ordered = np.sort(features[:, :: rows // EDGE_SAMPLE + 1], axis=1)
    together = np.ascontiguousarray(np.hstack(targets))
    between, used = np.zeros((len(features), together.shape[1])), np.zeros(len(features))
    _sum_between_bins(np.ascontiguousarray(features), ordered, together, bins, between, used)
    starts = np.cumsum([0, *(target.shape[1] for target in targets[:-1])])
    share = np.add.reduceat(between, starts, axis=1) / (np.add.reduceat((together**2).sum(0), starts) + 1e-12)
    return np.asarray(1 - (1 - share) * ((rows - 1) / np.maximum(rows - used, 1))[:, None])


@compiled
def _sum_between_bins(
    features: np.ndarray, ordered: np.ndarray, targets: np.ndarray, bins: int, between: np.ndarray, used: np.ndarray
) -> None:
    sums, counts, edges = np.zeros((bins + 2, targets.shape[1])), np.zeros(bins + 2), np.zeros(bins)
    for feature in range(len(features)):
        present = 0
        while present < ordered.shape[1] and not np.isnan(ordered[feature, present]):
            present += 1
        # A bin ends at its edge, so the rare values above a very common one get the last bin to themselves.
        for edge in range(bins):
            edges[edge] = ordered[feature, edge * present // bins]
        sums[:], counts[:] = 0.0, 0.0
        for row in range(features.shape[1]):
            value, place = features[feature, row], 0
            for edge in range(bins):
                place += value > edges[edge]
            if np.isnan(value):
                place = bins + 1
            counts[place] += 1
            for target in range(targets.shape[1]):
                sums[place, target] += targets[row, target]
        for place in range(bins + 2):
            if counts[place]:
                used[feature] += 1
                for target in range(targets.shape[1]):
                    between[feature, target] += sums[place, target] ** 2 / counts[place]
