"""PluRel's third stage: one table's columns, from a causal model that also listens to the table's parent rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.random import Generator
from scipy.stats import rankdata
from torch import Tensor

from relpfn.prior.plurel.graphs import CAUSAL_LAYOUTS, sample_dag
from relpfn.prior.plurel.networks import WIDTH, random_matrix, random_network
from relpfn.prior.plurel.root_nodes import sample_source

LIMIT = 1e4  # messages are clipped here, or products of products would overflow


def _log_sum_exp(messages: Tensor) -> Tensor:
    # PyTorch's own is ten times slower here, where most of the exponentials underflow.
    top = messages.amax(0)
    return (messages - top).clamp_(min=-20).exp_().sum(0).log_().add_(top)


COMBINATIONS: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda messages: messages.sum(0),
    lambda messages: messages.amax(0),
    lambda messages: messages.prod(0).nan_to_num_().clamp_(-(LIMIT**2), LIMIT**2),
    _log_sum_exp,
)
TRANSFORMS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    lambda x: x,
    lambda x: rankdata(x) / len(x),
    lambda x: np.sign(x) * np.log1p(np.abs(x)),
    lambda x: np.sign(x) * np.sqrt(np.abs(x)),
    lambda x: (x - x.mean()) / (x.std() or 1.0),
)


@dataclass(frozen=True)
class Node:
    values: Tensor  # (rows,): numbers, or category codes
    levels: int  # 0 for numbers


@dataclass(frozen=True)
class Parent:
    columns: Sequence[Node]
    rows: np.ndarray  # the parent row of each of this table's rows


def sample_levels(rng: Generator, count: int) -> np.ndarray:
    """Half the columns are numbers (0); the others have 2 to 10 categories."""
    return rng.integers(2, 11, count) * (rng.random(count) < 0.5)


@torch.inference_mode()
def sample_columns(
    rng: Generator, rows: int, levels: np.ndarray, is_activity: bool, parents: Sequence[Parent] = ()
) -> list[Node]:
    count = len(levels) + int(np.ceil(len(levels) / rng.uniform(0.3, 0.9))) + 3
    edges = sample_dag(rng, count, CAUSAL_LAYOUTS[rng.integers(len(CAUSAL_LAYOUTS))])
    shown = rng.permutation(count)[: len(levels)]
    node_levels = sample_levels(rng, count)
    node_levels[shown] = levels
    cut_later = rng.random() < 0.5  # then every node is a number, and categories are cut from the shown ones
    weights = _edge_weights(rng, count)

    needed = np.isin(np.arange(count), shown)  # only the shown nodes and their ancestors are worked out
    for node in reversed(range(count)):
        needed |= edges[:, node] & needed[node]

    embedded = [(torch.stack([_encode(rng, c) for c in p.columns]), p.rows) for p in parents if p.columns]

    @cache
    def from_parents(mode: int) -> list[Tensor]:
        # Each combination is associative, so a parent's columns are combined once, on its own fewer rows.
        return [COMBINATIONS[mode](e / len(e) if mode == 0 else e)[torch.from_numpy(link)] for e, link in embedded]

    nodes: dict[int, Node] = {}
    for node in np.flatnonzero(needed).tolist():
        own_levels = 0 if cut_later else int(node_levels[node])
        causes = np.flatnonzero(edges[:, node]).tolist()
        if not causes:
            values = torch.from_numpy(sample_source(rng, rows, own_levels, is_activity))
            nodes[node] = Node(values if own_levels else values.float(), own_levels)
            continue
        mode = int(rng.integers(len(COMBINATIONS)))
        messages = [_encode(rng, nodes[cause], float(weights[cause, node])) for cause in causes] + from_parents(mode)
        state = COMBINATIONS[mode](torch.stack(messages)) if len(messages) > 1 else messages[0]
        nodes[node] = _decode(rng, state + _noise(rng, rows), own_levels)
    return [
        _cut(rng, nodes[node], int(k)) if cut_later and k else nodes[node]
        for node, k in zip(shown, levels, strict=True)
    ]


def finish(rng: Generator, node: Node) -> np.ndarray:
    """The column as its table shows it: numbers are transformed, and 1 to 10% of them go missing."""
    if node.levels:
        return node.values.numpy()
    values = TRANSFORMS[rng.integers(len(TRANSFORMS))](node.values.numpy().astype(float))
    return np.where(rng.random(len(values)) < rng.uniform(0.01, 0.1), np.nan, values)


def _encode(rng: Generator, node: Node, weight: float = 1.0) -> Tensor:
    inputs = random_matrix(rng, node.levels, WIDTH) if node.levels else node.values[:, None]
    message = random_network(rng, inputs, WIDTH, weight).clamp_(-LIMIT, LIMIT)
    return message.index_select(0, node.values) if node.levels else message


def _decode(rng: Generator, state: Tensor, levels: int) -> Node:
    if not levels:
        return Node(random_network(rng, state, 1)[:, 0].clamp_(-(LIMIT**2), LIMIT**2), 0)
    likeness = random_network(rng, state, WIDTH) @ random_matrix(rng, levels, WIDTH).T
    return Node(torch.from_numpy(likeness.numpy().argmax(1)), levels)


def _cut(rng: Generator, node: Node, levels: int) -> Node:
    values = node.values.numpy()
    codes = np.searchsorted(np.sort(rng.choice(values, levels - 1)), values)
    return Node(torch.from_numpy(rng.permutation(levels)[codes] if rng.random() < 0.65 else codes), levels)


def _noise(rng: Generator, rows: int) -> Tensor:
    """Small beta noise. Each cell picks one of 256 draws, which is far cheaper than a draw of its own."""
    draws = (rng.beta(rng.uniform(0.5, 5), rng.uniform(0.5, 5), 256) / WIDTH).astype(np.float32)
    return torch.from_numpy(draws.take(rng.bit_generator.random_raw(rows * WIDTH // 8).view(np.uint8))).view(
        rows, WIDTH
    )


def _edge_weights(rng: Generator, count: int) -> np.ndarray:
    kind = rng.integers(4)
    if kind == 0:
        return rng.standard_cauchy((count, count))
    if kind == 1:
        return rng.uniform(-1, 1, (count, count))
    return rng.normal(size=(count, count)) if kind == 2 else rng.lognormal(size=(count, count))
