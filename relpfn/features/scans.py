"""The loops of DFS, compiled. Each walks through one owner's rows in time order, and starts afresh at the next owner.

A query covers rows `start[q]` up to `stop[q]`; `sequence` lists the queries by owner and then by cutoff. Nothing at or
past `stop[q]`, and nothing of another owner, enters an answer, not even as a rounding error.
"""

import numpy as np

from relpfn.jit import compiled

STATISTICS = ("mean", "min", "max", "sum", "std", "last")  # the first rows of scan_numbers; window means follow
FIRST_WINDOW = len(STATISTICS)


@compiled
def place_by_owner(owner: np.ndarray, free: np.ndarray, order: np.ndarray) -> None:
    """A stable counting sort. `free` holds each owner's first position."""
    for row in range(len(owner)):
        order[free[owner[row]]] = row
        free[owner[row]] += 1


@compiled
def count_before(times: np.ndarray, start: np.ndarray, end: np.ndarray, limit: np.ndarray, stop: np.ndarray) -> None:
    """For each query, the first position from `start` to `end` whose time is not before `limit`."""
    for query in range(len(limit)):
        low, high = start[query], end[query]
        while low < high:
            middle = (low + high) >> 1
            if times[middle] < limit[query]:
                low = middle + 1
            else:
                high = middle
        stop[query] = low


@compiled
def scan_numbers(
    values: np.ndarray,
    times: np.ndarray,
    sequence: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    windows: np.ndarray,
    prefix: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with STATISTICS, then a mean and a sum for each row of `windows`. `prefix` is scratch space."""
    first = position = latest = -1
    count = total = error = low = high = origin = shifted = squares = recent = recent_count = 0.0
    for query in sequence:
        if start[query] != first:
            first = position = start[query]
            count = total = error = shifted = squares = 0.0
        while position < stop[query]:
            value = values[position]
            if value == value:
                if count == 0:
                    low = high = origin = value
                if count == 0 or times[position] != latest:
                    latest, recent, recent_count = times[position], 0.0, 0.0
                # The rounding error is kept, so that a huge old value cancels exactly out of a later window.
                summed = total + value
                error += (total - summed) + value if abs(total) >= abs(value) else (value - summed) + total
                total, count = summed, count + 1
                low, high = min(low, value), max(high, value)
                shifted, squares = shifted + (value - origin), squares + (value - origin) * (value - origin)
                recent, recent_count = recent + value, recent_count + 1
            position += 1
            if len(windows):
                prefix[position - first, 0], prefix[position - first, 1] = total, error
                prefix[position - first, 2] = count
        if count == 0:
            continue
        out[0, query], out[1, query], out[2, query] = (total + error) / count, low, high
        if len(out) == 3:
            continue
        out[3, query] = total + error
        out[4, query] = np.sqrt(abs(squares - shifted * shifted / count) / (count - 1)) if count > 1 else np.nan
        out[5, query] = recent / recent_count
        for window in range(len(windows)):
            before = windows[window, query] - first
            if count > prefix[before, 2]:
                inside = (total - prefix[before, 0]) + (error - prefix[before, 1])
                mean_row = FIRST_WINDOW + 2 * window
                out[mean_row, query], out[mean_row + 1, query] = inside / (count - prefix[before, 2]), inside


@compiled
def scan_categories(
    codes: np.ndarray, sequence: np.ndarray, start: np.ndarray, stop: np.ndarray, tally: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the mode (the lowest code on a tie), the last code, and the number of distinct codes."""
    first = position = mode = last = distinct = 0
    for query in sequence:
        if start[query] != first:
            for old in range(first, position):
                if codes[old] == codes[old]:
                    tally[int(codes[old])] = 0
            first = position = start[query]
            distinct = 0
        while position < stop[query]:
            if codes[position] == codes[position]:
                last = int(codes[position])
                tally[last] += 1
                distinct += tally[last] == 1
                if tally[last] > tally[mode] or (tally[last] == tally[mode] and last < mode):
                    mode = last
            position += 1
        out[2, query] = distinct
        if distinct:
            out[0, query], out[1, query] = mode, last


@compiled
def scan_changing_numbers(
    values: np.ndarray,
    slots: np.ndarray,
    due: np.ndarray,
    sequence: np.ndarray,
    leaves: np.ndarray,
    tree: np.ndarray,
    out: np.ndarray,
) -> None:
    """Mean, min and max over an owner's children, whose values change with time.

    Change `i` sets child `slots[i]` to `values[i]` just before query `sequence[due[i]]`. `leaves[i]` is the size of the
    tree for the owner whose queries begin at place `i`, and 0 elsewhere. A tree of partial results makes a change cost
    log(children), with none of the drift that subtracting old values would bring.
    """
    change = size = 0
    for place in range(len(sequence)):
        if leaves[place]:
            size = leaves[place]
            for node in range(2 * size):
                tree[node, 0], tree[node, 1], tree[node, 2], tree[node, 3] = 0.0, 0.0, np.inf, -np.inf
        while change < len(due) and due[change] == place:
            node, value = size + slots[change], values[change]
            change += 1
            if value != value:  # a child that has had a value keeps one
                continue
            tree[node, 0], tree[node, 1], tree[node, 2], tree[node, 3] = value, 1.0, value, value
            while node > 1:
                left, node = node & ~1, node >> 1
                tree[node, 0], tree[node, 1] = tree[left, 0] + tree[left + 1, 0], tree[left, 1] + tree[left + 1, 1]
                tree[node, 2], tree[node, 3] = (
                    min(tree[left, 2], tree[left + 1, 2]),
                    max(tree[left, 3], tree[left + 1, 3]),
                )
        if tree[1, 1]:
            query = sequence[place]
            out[0, query], out[1, query], out[2, query] = tree[1, 0] / tree[1, 1], tree[1, 2], tree[1, 3]


@compiled
def scan_changing_categories(
    codes: np.ndarray,
    slots: np.ndarray,
    due: np.ndarray,
    sequence: np.ndarray,
    leaves: np.ndarray,
    held: np.ndarray,
    tally: np.ndarray,
    out: np.ndarray,
) -> None:
    """The mode over an owner's children, whose codes change with time. Arguments as in scan_changing_numbers."""
    change = size = 0
    mode = -1
    for place in range(len(sequence)):
        if leaves[place]:
            for slot in range(size):
                tally[held[slot]], held[slot] = 0, -1
            size, mode = leaves[place], -1
        recount = False
        while change < len(due) and due[change] == place:
            slot, value = slots[change], codes[change]
            change += 1
            if value != value or held[slot] == value:
                continue
            code = int(value)
            if held[slot] >= 0:
                tally[held[slot]] -= 1
                recount = recount or held[slot] == mode
            held[slot] = code
            tally[code] += 1
            if tally[code] > tally[mode] or (tally[code] == tally[mode] and code < mode):
                mode = code
        if recount:  # only when the leader lost a child
            for index in range(min(size, len(tally) - 1)):
                code = held[index] if size < len(tally) else index
                if tally[code] > tally[mode] or (tally[code] == tally[mode] and 0 <= code < mode):
                    mode = code
        if mode >= 0:
            out[sequence[place]] = mode
