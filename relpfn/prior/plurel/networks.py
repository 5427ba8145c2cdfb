"""The small random networks that carry one node's value to the next."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from relpfn.jit import compiled

WIDTH = 32
POOL = 1 << 16

ACTIVATIONS: tuple[Callable[[Tensor], Tensor], ...] = (
    *(F.relu, F.leaky_relu, F.elu, F.selu, F.celu, F.gelu, F.silu, F.mish, F.hardswish, F.softplus),
    *(torch.tanh, torch.sigmoid, F.softsign, F.hardtanh, F.hardsigmoid, F.logsigmoid),
    *(F.tanhshrink, F.softshrink, F.hardshrink, torch.abs, torch.sin, torch.cos, torch.sign),
    lambda h: h,
    lambda h: F.leaky_relu(h, 0.23),
    lambda h: h.abs().log1p().copysign(h),
    lambda h: h + ((h * h + 1).sqrt() - 1) / 2,
    lambda h: h.sin() + 0.5 * (3.7 * h + 1).sin() + (0.3 * h + 2).sin(),
)


@cache
def _pools() -> tuple[np.ndarray, np.ndarray]:
    """Draws of unit variance for each initialiser, and of U(0, 1) for thinning.

    A table needs a million weights. Cutting matrices out of these pools at random costs a tenth of drawing them.
    """
    rng = np.random.default_rng(0)
    size = POOL + WIDTH**2
    normal, uniform = rng.normal(size=size), rng.uniform(-(3**0.5), 3**0.5, size)
    draws = [normal, uniform, normal, uniform, normal.clip(-2, 2), normal * (rng.random(size) < 0.5)]
    return np.array(draws, np.float32), rng.random(size, np.float32)


def random_matrix(rng: Generator, inputs: int, outputs: int, gain: float = 1.0) -> Tensor:
    """Kaiming, Xavier, truncated normal or sparse weights, thinned to a density of 0.3 to 1."""
    draws, chances = _pools()
    kind, start, other, density = rng.random(4).tolist()
    kind, start, other, density = int(6 * kind), int(POOL * start), int(POOL * other), 0.3 + 0.7 * density
    kaiming, xavier = (2 / outputs) ** 0.5, (2 / (inputs + outputs)) ** 0.5
    scale = (kaiming, kaiming, xavier, xavier, 1.0, 0.01)[kind] * gain / density
    return torch.from_numpy(_thinned(draws[kind], start, chances, other, density, scale, inputs, outputs))


@compiled
def _thinned(
    draws: np.ndarray,
    start: int,
    chances: np.ndarray,
    other: int,
    density: float,
    scale: float,
    rows: int,
    columns: int,
) -> np.ndarray:
    values, kept = draws[start:], chances[other:]
    weights = np.empty(rows * columns, np.float32)
    for index in range(len(weights)):
        weights[index] = values[index] * scale * (kept[index] < density)
    return weights.reshape(rows, columns)


def random_network(rng: Generator, values: Tensor, outputs: int, weight: float = 1.0) -> Tensor:
    """`values` (rows, inputs) through a new network of 2 to 4 layers."""
    depth, *choices = rng.random(7).tolist()
    gain = 1.0
    for layer in range(1 + int(3 * depth)):
        activation = ACTIVATIONS[int(len(ACTIVATIONS) * choices[layer])]
        values = activation(values @ random_matrix(rng, values.shape[1], WIDTH, gain))
        gain = math.exp(2 * choices[3 + layer] - 1)
    return values @ random_matrix(rng, WIDTH, outputs, gain * weight)
