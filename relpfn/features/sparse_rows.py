"""Row by row work on sparse matrices, in time that grows with their entries and not with their width."""

import numpy as np
from scipy.sparse import csr_array, vstack

from relpfn.jit import compiled

PRODUCT_ROWS = 2048  # rows multiplied at a time, before they are cut down


def largest(matrix: csr_array, count: int) -> csr_array:
    """Each row's `count` largest entries. Of equal ones, those that are stored first."""
    kept = np.zeros(matrix.nnz, bool)
    bounds, _, entries = _plain(matrix)
    _mark_largest(bounds, entries, np.empty(count, np.float32), kept)
    bounds = np.append(0, np.cumsum(np.diff(matrix.indptr).clip(max=count)))
    return csr_array((matrix.data[kept], matrix.indices[kept], bounds), matrix.shape)


def largest_of_product(left: csr_array, right: csr_array, count: int) -> csr_array:
    starts = range(0, left.shape[0], PRODUCT_ROWS)
    return csr_array(vstack([largest(left[start : start + PRODUCT_ROWS] @ right, count) for start in starts]))


def entries_at(matrix: csr_array, wanted: csr_array) -> np.ndarray:
    """The entries of `matrix` at the places where `wanted` has one, in the order of `wanted`."""
    found, row = np.zeros(wanted.nnz, np.float32), np.zeros(matrix.shape[1], np.float32)
    wanted_bounds, wanted_columns, _ = _plain(wanted)
    _look_up(*_plain(matrix), wanted_bounds, wanted_columns, row, found)
    return found


def with_entries(matrix: csr_array, entries: np.ndarray) -> csr_array:
    """The same places, holding `entries`."""
    return csr_array((entries.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def row_of_entries(matrix: csr_array) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _plain(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Always the same types, so that each loop is compiled once."""
    return (
        np.asarray(matrix.indptr, np.int64),
        np.asarray(matrix.indices, np.int32),
        np.asarray(matrix.data, np.float32),
    )


@compiled
def _mark_largest(bounds: np.ndarray, entries: np.ndarray, heap: np.ndarray, kept: np.ndarray) -> None:
    """`heap` holds a row's largest entries so far, with the least of them on top."""
    for row in range(len(bounds) - 1):
        for slot in range(len(heap)):
            heap[slot] = -np.inf
        for place in range(bounds[row], bounds[row + 1]):
            if entries[place] > heap[0]:
                slot = 0
                while 2 * slot + 1 < len(heap):
                    child = 2 * slot + 1
                    if child + 1 < len(heap) and heap[child + 1] < heap[child]:
                        child += 1
                    if heap[child] >= entries[place]:
                        break
                    heap[slot], slot = heap[child], child
                heap[slot] = entries[place]
        ties = 0
        for slot in range(len(heap)):
            ties += heap[slot] == heap[0]
        for place in range(bounds[row], bounds[row + 1]):
            kept[place] = entries[place] > heap[0] or (entries[place] == heap[0] and ties > 0)
            ties -= entries[place] == heap[0]


@compiled
def _look_up(
    bounds: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    wanted_bounds: np.ndarray,
    wanted_columns: np.ndarray,
    row: np.ndarray,
    found: np.ndarray,
) -> None:
    for index in range(len(bounds) - 1):
        for place in range(bounds[index], bounds[index + 1]):
            row[columns[place]] = entries[place]
        for place in range(wanted_bounds[index], wanted_bounds[index + 1]):
            found[place] = row[wanted_columns[place]]
        for place in range(bounds[index], bounds[index + 1]):
            row[columns[place]] = 0
