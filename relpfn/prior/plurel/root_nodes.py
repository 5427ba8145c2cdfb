"""The values of a causal model's source nodes: time series, or independent draws."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

SOURCES = ("series", "uniform", "gaussian", "beta", "mixture")
SCALES = (0.01, 0.1, 1.0, 10.0, 100.0)


def sample_source(rng: Generator, rows: int, levels: int, is_activity: bool) -> np.ndarray:
    """Numbers if `levels` is 0, else category codes."""
    kind = SOURCES[rng.integers(len(SOURCES))]
    if not levels:
        return sample_series(rng, rows, is_activity) if kind == "series" else _independent(rng, rows, kind)
    if kind == "series":  # the largest of noisy scores is a draw from their softmax
        scores = np.array([sample_series(rng, rows, is_activity) for _ in range(levels)])
        return np.asarray((scores + rng.gumbel(size=scores.shape)).argmax(0))
    return rng.choice(levels, rows, p=rng.dirichlet(np.ones(levels)))


def sample_series(rng: Generator, rows: int, is_activity: bool) -> np.ndarray:
    """A power trend, a sine cycle and AR(1) noise. An entity table's rows have no order, so it gets the noise alone."""
    low, high = _range(rng)
    series = lfilter([1.0], [1.0, -rng.uniform(0, 0.9)], rng.normal(size=rows)) * (0.05 if is_activity else 1.0)
    if is_activity:
        time = np.arange(rows) / rows
        trend, cycle = rng.integers(2, size=2) * 2 - 1
        series += trend * time ** rng.uniform(0, 2) + cycle * np.sin(2 * np.pi * time * 10 / rng.integers(1, 11))
    return np.asarray(low + (high - low) * series)


def _independent(rng: Generator, rows: int, kind: str) -> np.ndarray:
    if kind == "mixture":
        parts = np.array([_independent(rng, rows, SOURCES[part]) for part in rng.integers(1, 4, rng.integers(2, 4))])
        return np.asarray(parts[rng.integers(len(parts), size=rows), np.arange(rows)])
    low, high = _range(rng)
    if kind == "gaussian":
        unit = np.clip(rng.normal(0.5, 0.25, rows), 0, 1)
    else:
        unit = rng.random(rows) if kind == "uniform" else rng.beta(rng.uniform(0.5, 5), rng.uniform(0.5, 5), rows)
    return np.asarray(low + (high - low) * unit)


def _range(rng: Generator) -> list[float]:
    return sorted(rng.random(2) * SCALES[rng.integers(len(SCALES))])
