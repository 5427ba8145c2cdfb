"""What each query may see of a relationship: one sort, then a range of rows for every query."""

from functools import cached_property

import numpy as np

from relpfn.data.dates import ALWAYS, DAY
from relpfn.features import scans


def take(values: np.ndarray, rows: np.ndarray, missing: float = np.nan) -> np.ndarray:
    """`values[rows]`, where row -1 gives `missing`."""
    if not len(values):
        return np.full(len(rows), missing)
    taken = values[rows]
    taken[rows < 0] = missing
    return taken


def sort_by_owner(owner: np.ndarray, time: np.ndarray, owners: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable order by owner and then by time, and where each owner begins in it."""
    by_time = None if (time[1:] >= time[:-1]).all() else _stable_order(time)
    bounds = np.zeros(owners + 1, np.int64)
    np.cumsum(np.bincount(owner, minlength=owners), out=bounds[1:])
    order = np.empty(len(owner), np.int64)
    scans.place_by_owner(owner if by_time is None else owner[by_time], bounds.copy(), order)
    return (order if by_time is None else by_time[order]), bounds


def _stable_order(time: np.ndarray) -> np.ndarray:
    # Sorting plain integers is several times faster than a stable argsort, so pack the position in where it fits.
    bits, low = len(time).bit_length(), int(time.min())
    if low > ALWAYS:
        for unit in (1, 1000, 1_000_000):
            if (int(time.max()) - low) // unit < 1 << (63 - bits) and (unit == 1 or not (time % unit).any()):
                packed = (time - low) // unit << bits | np.arange(len(time))
                packed.sort()
                return packed & ((1 << bits) - 1)
    return np.argsort(time, kind="stable")


class Queries:
    """Rows of one table, each asked about as of its own cutoff. A row of -1 is unknown, or does not exist yet."""

    def __init__(self, rows: np.ndarray, cutoffs: np.ndarray, table_size: int) -> None:
        self.rows, self.cutoffs, self.table_size = rows, cutoffs, table_size

    @cached_property
    def owner_of_row(self) -> np.ndarray:
        """Rows that are asked about are numbered from 1. The others, and the extra last entry, are owner 0."""
        asked = np.zeros(self.table_size + 1, bool)
        asked[self.rows] = True
        asked[-1] = False
        return np.cumsum(asked) * asked

    @cached_property
    def owner(self) -> np.ndarray:
        return self.owner_of_row[self.rows]

    @cached_property
    def order(self) -> tuple[np.ndarray, np.ndarray]:
        return sort_by_owner(self.owner, self.cutoffs, int(self.owner.max(initial=0)) + 1)

    @cached_property
    def last_cutoff(self) -> np.ndarray:
        """For each owner, its latest cutoff."""
        sequence, bounds = self.order
        return np.append(ALWAYS, self.cutoffs[sequence[bounds[2:] - 1]])


class History:
    """Rows of another table, grouped by owner and sorted by time, with the range that each query sees.

    `times` say when each row was known. `stamps` are what distances in time are measured from, if that differs.
    """

    def __init__(
        self,
        queries: Queries,
        owner: np.ndarray,
        times: np.ndarray,
        rows: np.ndarray | None = None,
        stamps: np.ndarray | None = None,
    ) -> None:
        kept = np.flatnonzero(times < queries.last_cutoff[owner])
        kept_owner, kept_times = owner[kept], times[kept]
        order, self.bounds = sort_by_owner(kept_owner, kept_times, len(queries.last_cutoff))
        kept = kept[order]
        self.queries, self.owner, self.times = queries, kept_owner[order], kept_times[order]
        self.stamps = self.times if stamps is None or stamps is times else stamps[kept]
        self.rows = kept if rows is None else rows[kept]
        self.start = self.bounds[queries.owner]
        self.stop = _count_before(self.times, self.start, self.bounds[queries.owner + 1], queries.cutoffs)

    @property
    def count(self) -> np.ndarray:
        return (self.stop - self.start).astype(float)

    def delayed(self, times: np.ndarray, stamps: np.ndarray | None = None) -> "History":
        """The same rows, each hidden until its entry of `times`, or for good."""
        stamps = times if stamps is None else stamps
        if (times <= self.times).all() and (stamps <= self.stamps).all():
            return self
        return History(
            self.queries, self.owner, np.maximum(self.times, times), self.rows, np.maximum(self.stamps, stamps)
        )

    def since(self, lengths: list[int]) -> np.ndarray:
        """Where each window of these lengths begins: (windows, queries)."""
        starts = [_count_before(self.times, self.start, self.stop, self.queries.cutoffs - length) for length in lengths]
        return np.array(starts, np.int64).reshape(len(lengths), len(self.start))

    def days_since(self, position: np.ndarray) -> np.ndarray:
        """Days from the row at each query's `position` to its cutoff; NaN where the query does not see that row."""
        time = take(self.stamps, np.where((position >= self.start) & (position < self.stop), position, -1), ALWAYS)
        return np.where(time == ALWAYS, np.nan, (self.queries.cutoffs - time) / DAY)

    def numbers(self, values: np.ndarray, windows: np.ndarray | None = None) -> np.ndarray:
        """Mean, min and max of `values`, given in this history's order. With `windows`, all that scan_numbers gives."""
        out = np.full((3 if windows is None else len(scans.STATISTICS) + 2 * len(windows), len(self.start)), np.nan)
        windows = self.since([]) if windows is None else windows
        prefix = np.zeros((int(np.diff(self.bounds).max()) + 1 if len(windows) else 1, 3))
        scans.scan_numbers(values, self.times, self.queries.order[0], self.start, self.stop, windows, prefix, out)
        return out

    def categories(self, codes: np.ndarray, levels: int) -> np.ndarray:
        """Mode, last code and distinct count of `codes`, given in this history's order."""
        out = np.full((3, len(self.start)), np.nan)
        scans.scan_categories(codes, self.queries.order[0], self.start, self.stop, np.zeros(levels, np.int64), out)
        return out


class Changes:
    """Aggregates of aggregates. A child's own aggregate is only worked out again for a query that finds it changed."""

    def __init__(self, children: History, slot: np.ndarray, times: np.ndarray, table_size: int) -> None:
        """`slot` and `times` give each grandchild's parent, as a position in `children`, and when it appears."""
        queries = children.queries
        self.sequence, bounds = queries.order
        count = len(children.rows)
        slot, times = np.append(np.arange(count), slot), np.append(children.times, times)
        owner = children.owner[slot]
        cutoffs = queries.cutoffs[self.sequence]
        due = _count_before(cutoffs, bounds[owner], bounds[owner + 1], times + 1)
        pairs = np.sort((due * count + slot)[due < bounds[owner + 1]])
        self.due, slot = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], max(count, 1))
        self.slots = slot - children.bounds[children.owner[slot]]
        #: the children and cutoffs at which inner aggregates are needed
        self.inner = Queries(children.rows[slot], cutoffs[self.due], table_size)
        self.leaves = np.zeros(len(self.sequence) + 1, np.int64)
        self.leaves[bounds[:-1]] = 1 << np.ceil(np.log2(np.diff(children.bounds).clip(min=1))).astype(np.int64)

    def numbers(self, values: np.ndarray) -> np.ndarray:
        out, tree = np.full((3, len(self.sequence)), np.nan), np.empty((2 * self.leaves.max(), 4))
        scans.scan_changing_numbers(values, self.slots, self.due, self.sequence, self.leaves, tree, out)
        return out

    def mode(self, codes: np.ndarray, levels: int) -> np.ndarray:
        out, held = np.full(len(self.sequence), np.nan), np.full(self.leaves.max(), -1)
        tally = np.zeros(levels + 1, np.int64)  # the last entry, for code -1, stays zero
        scans.scan_changing_categories(codes, self.slots, self.due, self.sequence, self.leaves, held, tally, out)
        return out


def _count_before(times: np.ndarray, start: np.ndarray, end: np.ndarray, limit: np.ndarray) -> np.ndarray:
    stop = np.empty(len(limit), np.int64)
    scans.count_before(times, start, end, limit, stop)
    return stop
