"""The prior over single tables whose label is a number: plain, skewed, counted, floored, or a multiple of a column."""

import numpy as np
from numpy.random import Generator

from relpfn.prior.tabular import Example, log_uniform, sample_scene, standardise

KINDS = {"function": 0.76, "cause": 0.16, "clusters": 0.08}


def sample_numeric_example(rng: Generator, context: int, queries: int, width: int) -> Example:
    """`target` is the label itself, on no particular scale."""
    while True:
        sharp = rng.random() < 0.45  # prices and physical measurements: the columns say nearly everything
        unexplained = 0.1 if sharp else 0.6
        scene = sample_scene(rng, context, queries, width, KINDS, unexplained)
        x, score = scene.write_down(rng, scene.shown), standardise(scene.score)
        size = log_uniform(rng, 0.015, 0.4) if sharp else log_uniform(rng, 0.1, 1.5)
        varying = np.exp(rng.uniform(0, 0.6) * np.tanh(scene.shown[:, rng.integers(width)]))
        noise = size * varying * rng.standard_t(log_uniform(rng, 3, 30), len(score))
        value = standardise(score + noise).clip(-7, 7)
        if rng.random() < 0.18:
            x, y = _proportional(rng, x, scene.shown[:, rng.integers(width)], value)
        else:
            y = np.exp(value * log_uniform(rng, 0.2, 1.6)) if rng.random() < 0.5 else value
        y = _record(rng, y, score) * rng.choice([-1, 1])
        if np.isfinite(y).all() and y[:context].std() > 1e-9:
            return Example(x.astype(np.float32), y)


def _proportional(rng: Generator, x: np.ndarray, cause: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The label is a skewed amount times a factor, and some columns measure that amount, as past sales do."""
    rows, width = x.shape
    amount = np.exp(standardise(cause + rng.normal(size=rows)).clip(-5, 5) * rng.uniform(0.3, 1.8))
    measures = rng.permutation(width)[: int(log_uniform(rng, 1, max(2, width / 2)))]
    errors = (
        rng.normal(size=(rows, len(measures))) * log_uniform(rng, 0.02, 0.8) * log_uniform(rng, 0.5, 2, len(measures))
    )
    x[:, measures] = amount[:, None] * np.exp(errors)
    return x, amount * np.exp(value * log_uniform(rng, 0.08, 1))


def _record(rng: Generator, y: np.ndarray, score: np.ndarray) -> np.ndarray:
    """How the label is written down."""
    form = rng.choice(["exact", "counted", "often zero", "rounded", "capped"], p=[0.58, 0.14, 0.14, 0.09, 0.05])
    positive = y - min(y.min(), 0)
    if form == "counted":
        return rng.poisson(positive / (y.std() + 1e-9) * log_uniform(rng, 0.4, 30)).astype(float)
    if form == "often zero":
        happens = score + log_uniform(rng, 0.1, 1.5) * rng.normal(size=len(y)) > rng.uniform(-1, 1.2)
        return np.where(happens, positive, 0)
    if form == "rounded":
        return np.round(standardise(y) * log_uniform(rng, 0.8, 6))
    if form == "capped":
        return np.minimum(y, np.quantile(y, rng.uniform(0.7, 0.98)))
    return y
