"""The default model's prior over single tables: hidden causes, then a label, then what is written down.

Unlike PluRel's, it aims at the look of real prediction tables: a few columns that matter, skewed and
zero-inflated values, blocks of near-copies, groups of related rows, and drift over time.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit

ACTIVATIONS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    lambda h: h,
    lambda h: h,
    np.tanh,
    lambda h: np.maximum(h, 0),
    lambda h: np.log1p(np.exp(np.minimum(h, 20))),
    np.abs,
    lambda h: np.sin(1.5 * h),
    lambda h: np.sign(h),
    lambda h: np.exp(np.minimum(0.8 * h, 4)),
    lambda h: h * np.roll(h, 1, axis=1),
)
UNSEEN = 4  # causes that no column shows
KINDS = {"function": 0.62, "cause": 0.16, "clusters": 0.1, "classes": 0.12}  # where a yes/no label comes from


@dataclass(frozen=True)
class Example:
    """A training task. `target` is each row's label; for a yes/no query it may be the label's probability."""

    x: np.ndarray
    target: np.ndarray


@dataclass(frozen=True)
class Scene:
    """A table before it has a label, and before anything is written down."""

    kind: str  # where the score comes from
    shown: np.ndarray  # (rows, columns): the true values behind the columns
    discrete: np.ndarray  # (columns,)
    hidden: np.ndarray  # (rows,): a cause that may decide which cells are missing
    time: np.ndarray | None
    score: np.ndarray  # (rows,): what the label follows

    def write_down(self, rng: Generator, values: np.ndarray) -> np.ndarray:
        x = write_down(rng, values, self.discrete, self.hidden)
        if self.time is None:
            return x
        width = x.shape[1]  # some columns only follow the clock
        clock = standardise(self.time[:, None]) * rng.choice([-1, 1], width) * log_uniform(rng, 0.3, 20, width)
        return np.where(some(rng, width, 0.5) & ~self.discrete, np.sign(x) * np.log1p(np.abs(x)) + clock, x)


def sample_example(rng: Generator, context: int, queries: int, width: int) -> Example:
    """A table with a yes/no label."""
    scene = sample_scene(rng, context, queries, width, KINDS)
    shown, rows = scene.shown, context + queries
    noise = log_uniform(rng, 0.04, 1.3)
    share = 0.5 if rng.random() < 0.45 else rng.uniform(0.03, 0.97)
    threshold = np.quantile(scene.score + noise * rng.logistic(size=rows), share)
    probability = expit((scene.score - threshold) / noise)
    label = rng.random(rows) < probability
    if scene.kind == "classes":  # the label moves the columns, so queries must be scored on the label itself
        shown, probability = _separate(rng, shown, label, scene.discrete), label
    x = scene.write_down(rng, shown)
    return Example(x.astype(np.float32), np.r_[label[:context], probability[context:]].astype(np.float32))


def sample_scene(
    rng: Generator, context: int, queries: int, width: int, kinds: dict[str, float], unexplained: float = 1.0
) -> Scene:
    """`kinds` gives the chance of each source of the score. `unexplained` scales its parts that no column shows."""
    rows = context + queries
    time = _timeline(rng, context, queries) if rng.random() < 0.25 else None
    group = _groups(rng, rows, time) if time is not None or rng.random() < 0.25 else None
    causes = sample_causes(rng, rows, width + UNSEEN, group, time)
    shown, unseen = causes[:, :width], causes[:, width:]

    distinct = shown
    if width > 4 and rng.random() < 0.4:  # blocks of near-copies, as the aggregates of one column are
        source = rng.integers(0, max(1, round(width * rng.uniform(0.1, 0.6))), width)
        shown = standardise(shown[:, source] + shown * log_uniform(rng, 0.05, 1.5, width))
    shown, discrete = coarsen(rng, shown)

    kind = rng.choice(list(kinds), p=list(kinds.values()))
    if kind == "cause":  # the label is one of the causes, upstream or downstream of the columns
        score = unseen[:, 0]
    elif kind == "clusters":
        score = _cluster_score(rng, shown)
    else:
        # Sometimes it is the difference between near-copies that counts.
        inputs = np.where(some(rng, width, 1.0) & ~discrete, distinct, shown)
        importance = (rng.permutation(width + UNSEEN) + 1.0) ** -rng.uniform(0, 2.2)
        importance[width:] *= log_uniform(rng, 0.02, 2) * unexplained
        score = random_function(rng, np.hstack([inputs, unseen]), importance)
    if group is not None:
        score = score + rng.normal(size=group.max() + 1)[group] * log_uniform(rng, 0.05, 1.2) * unexplained
    if time is not None:
        score = score + _wander(rng, time, 1)[:, 0] * log_uniform(rng, 0.05, 1) * unexplained
    return Scene(str(kind), shown, discrete, unseen[:, 1], time, score)


def sample_causes(
    rng: Generator, rows: int, count: int, group: np.ndarray | None = None, time: np.ndarray | None = None
) -> np.ndarray:
    """`count` standardised nodes of a layered causal model."""
    layer = max(3, count // 2)
    roots = np.where(some(rng, layer, 1.0), standardise(rng.random((rows, layer))), rng.normal(size=(rows, layer)))
    if group is not None:
        lasting = np.clip(rng.random(layer) + rng.uniform(-0.5, 0.8), 0, 1)
        roots = roots * np.sqrt(1 - lasting) + rng.normal(size=(group.max() + 1, layer))[group] * np.sqrt(lasting)
    if time is not None:
        roots = roots + _wander(rng, time, layer) * log_uniform(rng, 0.05, 0.8)
    if rng.random() < 0.4:
        cluster = (rng.random(rows) ** rng.uniform(1, 2) * log_uniform(rng, 2, 16)).astype(int)
        roots = roots + rng.normal(size=(16, layer))[cluster] * log_uniform(rng, 0.3, 4)
    nodes = standardise(roots).astype(np.float32)
    noise, spread, hubs = log_uniform(rng, 0.03, 1), rng.uniform(0.5, 3), rng.uniform(0, 1.5)
    for _ in range(3):
        shape = (nodes.shape[1], layer)
        weights = rng.normal(size=shape) * np.exp(
            rng.normal(size=shape) * spread + rng.normal(size=(shape[0], 1)) * hubs
        )
        made = standardise(_activate(rng, standardise(nodes @ weights.astype(np.float32))))
        made += rng.standard_normal(made.shape, np.float32) * noise * log_uniform(rng, 0.3, 2, layer)
        nodes = np.hstack([nodes, standardise(made)])
    causes = np.clip(nodes[:, rng.permutation(nodes.shape[1])[:count]], -8, 8)
    if group is not None:  # facts about the group are the same on all its rows
        _, first, member = np.unique(group, return_index=True, return_inverse=True)
        causes = np.where(some(rng, count, 0.7, power=1), causes[first[member]], causes)
    return causes


def random_function(rng: Generator, inputs: np.ndarray, importance: np.ndarray) -> np.ndarray:
    """A standardised blend of a linear, an additive, a tree, a smooth and a neural function."""
    count = inputs.shape[1]
    weighted = (inputs * importance / np.linalg.norm(importance)).astype(np.float32)

    def project(values: np.ndarray, size: int) -> np.ndarray:
        return values @ rng.standard_normal((values.shape[1], size), np.float32)

    frequency = (log_uniform(rng, 0.4, 4) * np.exp(0.7 * rng.normal(size=48))).astype(np.float32)
    waves = np.cos(project(weighted, 48) * frequency + 6.3 * rng.random(48, np.float32)) / np.sqrt(frequency)
    network = _activate(rng, standardise(project(_activate(rng, project(weighted, 16)), 8)))
    parts = [
        project(weighted, 1)[:, 0],
        standardise(_activate(rng, inputs)) @ (importance * rng.normal(size=count)),
        _trees(rng, inputs, importance / importance.sum()),
        project(waves, 1)[:, 0],
        project(network, 1)[:, 0],
    ]
    blend = np.exp(rng.normal(size=5) + np.array([-0.1, 0.2, 0.3, 0, 0]))
    return standardise(standardise(np.column_stack(parts)) @ blend)


def coarsen(rng: Generator, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Floor some columns and cut some into levels; also says which were cut."""
    width = values.shape[1]
    floor = some(rng, width, 0.7) * rng.uniform(0.2, 0.95, width)
    discrete = some(rng, width, 1.0, power=1.5)
    levels = np.floor(log_uniform(rng, 2, 24, width)) if rng.random() < 0.85 else np.full(width, 2)
    quantile = np.maximum(expit(1.7 * standardise(values)), floor)
    code = np.floor(np.minimum(quantile ** log_uniform(rng, 0.4, 3, width), 0.999) * levels)
    return np.where(discrete | (floor > 0), standardise(np.where(discrete, code, quantile)), values), discrete


def write_down(rng: Generator, values: np.ndarray, discrete: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """What a table would hold: skewed numbers, category codes in no order, and gaps."""
    rows, width = values.shape
    x = np.where(some(rng, width, 1.0, power=1), np.exp(np.minimum(values * rng.uniform(0.3, 2, width), 12)), values)
    for column in np.flatnonzero(discrete & some(rng, width, 0.8, power=1)):
        levels, code = np.unique(x[:, column], return_inverse=True)
        x[:, column] = rng.permutation(len(levels))[code]
    x = x * rng.choice([1, -1], width, p=[0.8, 0.2])
    chance = expit(1.7 * hidden)[:, None] if rng.random() < 0.5 else rng.random((rows, width))
    return np.where(some(rng, width, 0.8, power=4) & (chance < rng.uniform(0, 0.5, width)), np.nan, x)


def standardise(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(0)
    return centred / (np.sqrt((centred * centred).mean(0)) + 1e-6)


def log_uniform(rng: Generator, low: float, high: float, size: int | tuple[int, ...] = ()) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def some(rng: Generator, count: int, most: float, power: float = 2) -> np.ndarray:
    """A switch for each column, at a rate that varies from table to table."""
    return rng.random(count) < most * rng.random() ** power


def _activate(rng: Generator, values: np.ndarray) -> np.ndarray:
    count = values.shape[1]
    values = (values * log_uniform(rng, 0.6, 2.2, count) + 0.6 * rng.normal(size=count)).astype(np.float32)
    choice = np.broadcast_to(rng.integers(len(ACTIVATIONS), size=count if rng.random() < 0.5 else 1), count)
    for index in np.unique(choice):
        values[:, choice == index] = ACTIVATIONS[index](values[:, choice == index])
    return values


def _trees(rng: Generator, inputs: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """A sum of random decision trees, in which every node adds a little to the value of its rows."""
    rows, count, depth = len(inputs), int(log_uniform(rng, 1, 16)), rng.integers(2, 7)
    decay, weight = rng.uniform(0.5, 1.1), np.exp(rng.normal(size=count) * rng.uniform(0, 1.5))
    row, tree = np.arange(rows)[:, None], np.arange(count)
    node, total = np.zeros((rows, count), int), np.zeros(rows)
    for level in range(depth):
        column = rng.choice(inputs.shape[1], (2**level, count), p=chance)
        threshold = 0.8 * inputs[rng.integers(rows, size=column.shape), column]
        node = 2 * node + (inputs[row, column[node, tree]] > threshold[node, tree])
        total += rng.normal(size=(2 ** (level + 1), count))[node, tree] @ weight * decay**level
    return total


def _cluster_score(rng: Generator, values: np.ndarray) -> np.ndarray:
    """Each row takes after the nearest of many centres, in a few of the columns."""
    rows, width = values.shape
    weight = (rng.permutation(width) + 1.0) ** -rng.uniform(0.3, 2.5)
    points = values * weight / np.linalg.norm(weight)
    centres = points[rng.integers(rows, size=int(log_uniform(rng, 4, 150)))]
    closeness = (points @ centres.T - 0.5 * (centres**2).sum(1)) * log_uniform(rng, 3, 100)
    share = np.exp(closeness - closeness.max(1, keepdims=True))
    level = rng.normal(size=len(centres)) + centres @ rng.normal(size=width) * rng.uniform(0, 1.5)
    return standardise(share @ level / share.sum(1))


def _separate(rng: Generator, values: np.ndarray, label: np.ndarray, discrete: np.ndarray) -> np.ndarray:
    """Give each class a mixture of its own: components with their own centre and spread."""
    rows, width = values.shape
    components = int(log_uniform(rng, 1, 6))
    member = label * components + rng.integers(components, size=rows)
    strength = (rng.permutation(width) + 1.0) ** -rng.uniform(0.2, 1.5) * log_uniform(rng, 0.2, 1.5) * ~discrete
    shift, stretch = rng.normal(size=(2, 2 * components, width)) * strength
    return values * np.exp(0.5 * stretch)[member] + shift[member]


def _timeline(rng: Generator, context: int, queries: int) -> np.ndarray:
    """The context lies in [0, 1]; the queries mostly come after it."""
    if rng.random() < 0.25:
        return rng.random(context + queries)
    return np.r_[rng.random(context), 1 + rng.random(queries) * log_uniform(rng, 0.03, 0.8)]


def _groups(rng: Generator, rows: int, time: np.ndarray | None) -> np.ndarray:
    """Which entity each row is a snapshot of. Over time, old entities leave and new ones come."""
    count, life = rows * log_uniform(rng, 0.03, 2), log_uniform(rng, 0.1, 3)
    place = rng.random(rows) if time is None else (time + rng.random(rows) * life) / (1 + life)
    return (place * count).astype(int)


def _wander(rng: Generator, time: np.ndarray, count: int) -> np.ndarray:
    """Smooth random paths through time."""
    paths = [
        np.sin(time[:, None] * rng.normal(size=count) * pace + rng.uniform(0, 6.3, count)) / pace**0.5
        for pace in (1, 3, 9)
    ]
    return np.sum(paths, axis=0)
