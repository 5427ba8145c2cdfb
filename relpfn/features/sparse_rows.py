"""Row by row work on sparse matrices, in time that grows with their entries and not with their width."""

import numpy as np
from scipy.sparse import csr_array, vstack

from relpfn.jit import compiled

PRODUCT_ROWS = 2048  # rows multiplied at a time, before they are cut down


def largest(matrix: csr_array, count: int) -> csr_array:
    """Each row's `count` largest entries. Of equal ones, those that are stored first."""
    kept = np.zeros(matrix.nnz, bool)
    _mark_largest(matrix.indptr, matrix.data, count, kept)
    bounds = np.append(0, np.cumsum(np.diff(matrix.indptr).clip(max=count)))
    return csr_array((matrix.data[kept], matrix.indices[kept], bounds), matrix.shape)


def largest_of_product(left: csr_array, right: csr_array, count: int) -> csr_array:
    starts = range(0, left.shape[0], PRODUCT_ROWS)
    return csr_array(vstack([largest(left[start : start + PRODUCT_ROWS] @ right, count) for start in starts]))


def entries_at(matrix: csr_array, wanted: csr_array) -> np.ndarray:
    """The entries of `matrix` at the places where `wanted` has one, in the order of `wanted`."""
    found, row = np.zeros(wanted.nnz, np.float32), np.zeros(matrix.shape[1], np.float32)
    _look_up(matrix.indptr, matrix.indices, matrix.data, wanted.indptr, wanted.indices, row, found)
    return found


def with_entries(matrix: csr_array, entries: np.ndarray) -> csr_array:
    """The same places, holding `entries`."""
    return csr_array((entries.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def row_of_entries(matrix: csr_array) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


@compiled
def _mark_largest(bounds: np.ndarray, entries: np.ndarray, count: int, kept: np.ndarray) -> None:
    for row in range(len(bounds) - 1):
        start, stop = bounds[row], bounds[row + 1]
        if stop - start <= count:
            kept[start:stop] = True
            continue
        least = np.partition(entries[start:stop], stop - start - count)[stop - start - count]
        room = count
        for place in range(start, stop):
            if entries[place] > least:
                kept[place] = True
                room -= 1
        for place in range(start, stop):
            if room and entries[place] == least:
                kept[place] = True
                room -= 1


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
