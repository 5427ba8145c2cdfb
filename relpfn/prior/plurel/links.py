"""PluRel's second stage: foreign keys from a hierarchical stochastic block model."""

import numpy as np
from numpy.random import Generator

MATCH, MISMATCH = 0.9, (0.001, 0.002)


def sample_links(rng: Generator, children: int, parents: int, blocks: np.ndarray | None = None) -> np.ndarray:
    """Each child's parent row. `blocks` is (levels, 2): how many parts a level cuts children and parents into.

    All rows of a block are alike, so a child draws a block of parents and then a row within it.
    """
    if blocks is None:
        blocks = rng.integers(1, 4, (rng.integers(1, 6), 2))
    affinity: np.ndarray = np.ones((1, 1))
    for child_parts, parent_parts in blocks:
        level = rng.uniform(*MISMATCH, (child_parts, parent_parts))
        diagonal = np.arange(max(child_parts, parent_parts))
        level[diagonal % child_parts, diagonal % parent_parts] = MATCH
        affinity = np.kron(affinity, level)
    child_blocks, parent_blocks = affinity.shape
    edges = np.arange(parent_blocks + 1) * parents // parent_blocks
    sizes = np.diff(edges)
    cumulative = (affinity * sizes).cumsum(1)
    # Adding the child block's number to its cumulative shares lets one search serve all blocks.
    steps = (cumulative / cumulative[:, -1:] + np.arange(child_blocks)[:, None]).ravel()
    own = np.arange(children) * child_blocks // children
    chosen = np.searchsorted(steps, own + rng.random(children), side="right") - own * parent_blocks
    return np.asarray(edges[chosen] + rng.integers(sizes[chosen]))
