"""Random directed acyclic graphs, for schemas and for causal models. Edges run from lower to higher nodes."""

import random

import networkx as nx
import numpy as np
from numpy.random import Generator
from scipy.special import expit

SCHEMA_LAYOUTS = ("barabasi_albert", "reverse_tree", "watts_strogatz")
CAUSAL_LAYOUTS = (*SCHEMA_LAYOUTS, "tree", "erdos_renyi", "layered", "cauchy")


def sample_dag(rng: Generator, nodes: int, layout: str) -> np.ndarray:
    """A strictly upper triangular matrix: entry (parent, child) says whether there is an edge."""
    seed = random.Random(int(rng.integers(2**32)))
    if nodes < 3:
        edges = np.ones((nodes, nodes), bool)
    elif layout == "barabasi_albert":
        edges = _adjacency(nx.barabasi_albert_graph(nodes, 2, seed))
    elif layout == "watts_strogatz":
        neighbours = int(rng.choice([2, 4])) if nodes > 4 else 2
        edges = _adjacency(nx.connected_watts_strogatz_graph(nodes, neighbours, rng.uniform(0.1, 0.3), seed=seed))
    elif layout in ("tree", "reverse_tree"):
        tree = nx.random_labeled_tree(nodes, seed=seed)
        from_root = list(nx.bfs_tree(tree, 0))
        order = from_root if layout == "tree" else from_root[::-1]  # reversed, all paths lead to the root
        edges = _adjacency(tree)[np.ix_(order, order)]
    elif layout == "erdos_renyi":
        edges = rng.random((nodes, nodes)) < rng.uniform(0.3, 0.8)
    elif layout == "layered":
        depth = min(nodes, int(rng.integers(2, 9)))
        layer = np.sort(np.append(np.arange(depth), rng.integers(depth, size=nodes - depth)))
        edges = (layer[:, None] + 1 == layer) & (rng.random((nodes, nodes)) > 0.1)
    elif layout == "cauchy":
        odds = rng.standard_cauchy() + rng.standard_cauchy((nodes, 1)) + rng.standard_cauchy(nodes)
        edges = rng.random((nodes, nodes)) < expit(odds)
    else:
        raise ValueError(f"Unknown layout {layout!r}; the layouts are {', '.join(CAUSAL_LAYOUTS)}.")
    return np.triu(edges, 1)


def _adjacency(graph: nx.Graph) -> np.ndarray:
    edges = np.zeros((len(graph), len(graph)), bool)
    edges[tuple(np.array(graph.edges).T)] = True
    return edges | edges.T
