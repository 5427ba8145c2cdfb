"""The least and the greatest numeric label, on which many rows may pile up: all who spent nothing, say."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Pile(NamedTuple):
    label: float
    edge: float  # halfway to the nearest other label


def limits_of(labels: np.ndarray) -> tuple[float, float]:
    """What no prediction goes beyond."""
    return _floor(labels), -_floor(-labels)


def piles_of(labels: np.ndarray) -> list[Pile]:
    distinct = np.unique(labels).tolist()
    if len(distinct) == 1:
        return []
    ends = [(distinct[0], distinct[1]), (distinct[-1], distinct[-2])]
    return [Pile(end, (end + neighbour) / 2) for end, neighbour in ends if _is_piled_on(labels, end)]


def snap_to_piles(quantiles: np.ndarray, piles: Sequence[Sequence[float]]) -> np.ndarray:
    """A network's quantiles only come close to a pile, and an interval from 0.01 would miss every row at 0."""
    for label, edge in piles:
        is_near = np.abs(quantiles - label) < abs(edge - label)
        quantiles = np.where(is_near, label, quantiles)
    return quantiles


def _floor(labels: np.ndarray) -> float:
    """The least label if many rows sit on it, or else zero if no label is negative."""
    least = float(labels.min())
    if _is_piled_on(labels, least):
        return least
    return 0.0 if least >= 0 else -float(np.finfo(float).max)


def _is_piled_on(labels: np.ndarray, value: float) -> bool:
    return bool(np.sum(labels == value) >= max(5, labels.size / 100))
