"""Spot a column that gives the answer away."""

import numpy as np

SUSPICIOUS = 0.985  # ROC-AUC of one column alone
ENOUGH = 15  # rows of each class, below which a perfect column may be luck


def telltale_columns(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Columns that alone tell every class of `y` (0, 1, ...) from the others, by their size or their category."""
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
    for label in range(len(sizes) == 2, len(sizes)):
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
