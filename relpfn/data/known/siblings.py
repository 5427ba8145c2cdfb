"""What a column of events says about the other events of the same parent."""

from collections.abc import Sequence

import numpy as np

from relpfn.data.association import as_target, explained
from relpfn.data.dates import ALWAYS, NEVER
from relpfn.data.known.cells import Cells

SAMPLE = 2000
FEWEST_PARENTS, FEWEST_PAIRS = 10, 40
EXACT = 0.97


class Siblings:
    """All the rows of some parents, by parent and then by time."""

    def __init__(self, link: np.ndarray, times: np.ndarray) -> None:
        counts = np.bincount(link + 1)[1:]
        parents = np.random.default_rng(0).permutation(np.flatnonzero(counts))
        chosen = np.zeros(len(counts) + 1, bool)
        chosen[parents[: np.searchsorted(np.cumsum(counts[parents]), SAMPLE) + FEWEST_PARENTS]] = True
        rows = np.flatnonzero(chosen[link])[: 10 * SAMPLE]
        self.rows = rows[np.lexsort((times[rows], link[rows]))]
        self.parents, self.times = link[self.rows], times[self.rows]
        #: for each row but the first, whether it has the parent of the row before
        self.follows = self.parents[1:] == self.parents[:-1]
        self.one_to_one = bool(counts.max(initial=0) <= 1)

    def agree_on(self, cells: Cells, column: str) -> bool:
        """Whether the column really describes the parent, since all its rows have one value."""
        if self.one_to_one:
            return True
        codes = np.nan_to_num(cells.take(column, self.rows), nan=-1e300)
        return bool(self.follows.sum() >= FEWEST_PAIRS and not np.diff(codes)[self.follows].any())

    def foresee(self, cells: Cells, columns: Sequence[str]) -> list[str]:
        """The columns that spell out what the parent's later rows are, such as `is_latest` or `days_to_next`."""
        if not columns or self.follows.sum() < FEWEST_PAIRS or not ((self.times > ALWAYS) & (self.times < NEVER)).any():
            return []
        gaps = np.where(self.follows, np.diff(self.times), np.nan)
        place = np.arange(len(self.rows))
        earlier = place - np.searchsorted(self.parents, self.parents, "left")
        later = np.searchsorted(self.parents, self.parents, "right") - place - 1
        past, future = [np.append(np.nan, gaps), earlier, self.times], [np.append(gaps, np.nan), later]
        targets = [as_target(cells.take(c, self.rows), cells.kinds[c] == "category") for c in columns]
        shares = explained(np.array([*past, *future], float), targets, 24)
        by_past, by_future = shares[: len(past)].max(0), shares[len(past) :].max(0)
        return [column for column, leaks in zip(columns, (by_future > EXACT) & (by_past < 0.5), strict=True) if leaks]
