"""Spot a column that gives the answer away."""

import numpy as np

from relpfn.estimators.context_columns import unit_ranks
from relpfn.estimators.contexts import without_gaps

SUSPICIOUS = 0.985  # ROC-AUC of one column alone
LOCKSTEP = 0.998  # rank correlation of one column with a numeric label
ENOUGH = 15  # rows of each class, below which a perfect column may be luck


def telltale_columns(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Columns that alone order a numeric `y`, or tell every class of `y` (0, 1, ...) from the others."""
    if y.dtype.kind == "f":
        correlation = unit_ranks(y) @ unit_ranks(without_gaps(x))
        return np.flatnonzero((np.abs(correlation) > LOCKSTEP) & (len(y) >= 2 * ENOUGH))
    sizes = np.bincount(y)
    if sizes.min() < ENOUGH:
        return np.array([], int)
    columns = np.where(np.isnan(x.T), np.inf, x.T)
    return np.flatnonzero([_is_telltale(column, y, sizes) for column in columns])


def _is_telltale(column: np.ndarray, y: np.ndarray, sizes: np.ndarray) -> bool:
    order = np.argsort(column)
    ordered = column[order]
    level = np.append(0, np.cumsum(ordered[1:] != ordered[:-1]))
    total = np.bincount(level)
    labels = [1] if len(sizes) == 2 else range(len(sizes))
    for label in labels:
        hits = np.bincount(level, y[order] == label)
        if len(total) <= len(y) // 10:  # categories: order them by their share of the class
            ranking = np.argsort(hits / total)
            auc = _auc(hits[ranking], total[ranking])
        else:
            auc = _auc(hits, total)
        if max(auc, 1 - auc) < SUSPICIOUS:
            return False
    return True


def _auc(hits: np.ndarray, total: np.ndarray) -> float:
    misses = total - hits
    return float(hits @ (np.cumsum(misses) - misses / 2) / (hits.sum() * misses.sum()))
