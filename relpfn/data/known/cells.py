"""A table's attributes as plain numbers, for the tests that look at many columns at once."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from relpfn.data.columns import kind_of, to_numbers
from relpfn.data.table import Table
from relpfn.jit import compiled

SAMPLE = 20_000
MAX_LEVELS = 4
SUMMARIES = ("the sum of {}", "a year's sum of {}", "the mean of {}", "the highest {}", "the lowest {}", "the last {}")


class Cells:
    def __init__(self, table: Table) -> None:
        self.df, some = table.df, slice(None, None, len(table.df) // SAMPLE + 1)
        kinds = {column: kind_of(self.df[column], some, column in table.categorical) for column in table.attributes}
        #: the columns that could become features
        self.kinds = {column: kind for column, kind in kinds.items() if kind is not None}
        plain = [c for c, dtype in self.df.dtypes.items() if isinstance(dtype, np.dtype) and dtype.kind in "biuf"]
        self._plain = {column: self.df[column].to_numpy() for column in plain}

    def take(self, column: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Numbers as they are, and anything else as codes that hold among these rows. Missing is NaN."""
        if column in self._plain:
            numbers = self._plain[column][rows].astype(float)
            return np.where(np.isinf(numbers), np.nan, numbers)
        values = self.df[column].iloc[rows]
        if self.kinds.get(column) == "number":
            return to_numbers(values, column)
        codes = pd.factorize(values)[0]
        return np.where(codes < 0, np.nan, codes)

    def summaries(
        self, columns: Sequence[str], rows: np.ndarray, owner: np.ndarray, owners: int, is_recent: np.ndarray
    ) -> Iterator[tuple[str, str, np.ndarray]]:
        """Aggregates of `rows`, which are sorted by owner and then by time: a wording, the column, and the values."""
        for column in columns:
            values = self.take(column, rows)
            if self.kinds[column] == "category":
                levels, counts = np.unique(values, return_counts=True)
                variants = [(values == level).astype(float) for level in levels[np.argsort(-counts)[:MAX_LEVELS]]]
            else:
                variants = [values]
            for variant in variants:
                out = np.full((len(SUMMARIES), owners), np.nan)
                # A copy of the owner's own state must not vouch for itself.
                if not _summarise(variant, owner, is_recent, out):
                    yield from ((wording, column, row) for wording, row in zip(SUMMARIES, out, strict=True))


@compiled
def _summarise(values: np.ndarray, owner: np.ndarray, is_recent: np.ndarray, out: np.ndarray) -> bool:
    """Fill `out` with SUMMARIES. Say whether owners have several values, yet never different ones."""
    out[:2] = 0.0
    previous, count, repeats, changes = -1, 0, 0, 0
    total, recent, mean, highest, lowest, last = out[0], out[1], out[2], out[3], out[4], out[5]
    for row in range(len(values)):
        value, own = values[row], owner[row]
        if np.isnan(value):
            continue
        if own != previous:
            previous, count, highest[own], lowest[own] = own, 0, value, value
        elif value == last[own]:
            repeats += 1
        else:
            changes += 1
        count += 1
        total[own] += value
        recent[own] += value * is_recent[row]
        mean[own], last[own] = total[own] / count, value
        highest[own], lowest[own] = max(highest[own], value), min(lowest[own], value)
    return repeats > 0 and changes == 0
