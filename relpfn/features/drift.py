"""Compare what a fitted model reads with what it read at `fit`, so that a broken copy is not scored as a quiet one."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from relpfn.data.columns import to_numbers
from relpfn.data.database import Database
from relpfn.data.dates import DAY, NEVER, show_tick
from relpfn.data.known.ends import longest_quiet, sorted_moments
from relpfn.data.table import DataError, DataWarning
from relpfn.features.plan import Plan

NEWEST, ENOUGH = 1000, 30  # rows that describe a table, at most and at least
PATIENCE = 3  # times the longest quiet spell
JUMP = 5  # times the usual size


@dataclass(frozen=True)
class TableState:
    """A table as it was at `fit`."""

    end: int | None
    patience: int | None  # the longest that it may be silent before a cutoff
    filled: dict[str, float]  # for each column that had any value, its share of the newest rows
    size: dict[str, float]  # for each number, the upper quartile of its magnitude there


def take_stock(db: Database, plan: Plan, last_cutoff: int) -> dict[str, TableState]:
    """The state of each planned table that has rows."""
    states = {}
    for name, planned in plan.tables.items():
        if name not in db.tables or db.tables[name].df.empty:
            continue
        table, end, patience = db.tables[name], None, None
        if table.time_column:
            end = db.end_of(name)
            moments = sorted_moments(db.times[name][db.times[name] < end])
            if len(moments) >= ENOUGH:
                # A table that was silent before the last training cutoff is known to the model as a silent one.
                quiet = max(longest_quiet(moments), last_cutoff - end)
                patience = max(PATIENCE * quiet, min(7 * DAY, int(np.ptp(moments)) // 20))
        newest = table.df.iloc[_newest(db, name)]
        columns = [c for c in (*planned.kinds, *table.foreign_keys) if table.df[c].first_valid_index() is not None]
        sizes = {c: _size(newest[c]) for c, kind in planned.kinds.items() if kind == "number"}
        filled = newest[columns].notna().mean().fillna(0).round(3).to_dict()
        states[name] = TableState(end, patience, filled, {c: size for c, size in sizes.items() if size})
    return states


class Watch:
    """Checks each table and column once, as it is read from a copy of the database: see `Synthesis.on_read`."""

    def __init__(self, db: Database, states: dict[str, TableState], cutoffs: np.ndarray, columns_too: bool) -> None:
        self.db, self.states, self.columns_too = db, states, columns_too
        self.last_cutoff = int(cutoffs[cutoffs != NEVER].max(initial=-NEVER))
        self.checked: set[tuple[str, str | None]] = set()
        self.recent: dict[str, np.ndarray] = {}

    def __call__(self, name: str, column: str | None) -> None:
        if name not in self.states or (name, column) in self.checked:
            return
        self.checked.add((name, column))
        self.check_rows(name)
        if column is None:
            self._check_end(name, self.states[name])
        elif self.columns_too and self.db.whole and column in self.states[name].filled:
            self._check_column(name, column, self.states[name])

    def check_rows(self, name: str) -> None:
        if name in self.states and self.db.whole and self.db.tables[name].df.empty:
            raise DataError(f"Table {name!r} had rows at fit, and is empty in this database.")

    def _check_end(self, name: str, state: TableState) -> None:
        if state.patience is None:
            return
        end = self.db.end_of(name)
        silence = self.last_cutoff - end
        # A copy with only a few entities' rows is quieter than the whole.
        if silence > state.patience and silence > PATIENCE * self._longest_quiet(name):
            last = f"ends at {show_tick(end)}" if end > -NEVER + 1 else "has no dated rows"
            raise DataError(
                f"Table {name!r} {last}, long before the cutoff {show_tick(self.last_cutoff)}. At fit it was never "
                f"silent for {state.patience / DAY:.3g} days, so this copy is stale, and every entity would look "
                "inactive. Refresh it, or use earlier cutoffs."
            )

    def _longest_quiet(self, name: str) -> int:
        times = self.db.times[name]
        return longest_quiet(sorted_moments(times[times < self.db.end_of(name)])) if self.db.whole else 0

    def _check_column(self, name: str, column: str, state: TableState) -> None:
        if name not in self.recent:
            self.recent[name] = _newest(self.db, name, state.end)
        values = self.db.tables[name].df[column]
        recent = values.iloc[self.recent[name]]
        # A few rows may all lack a rare value by chance, and the newest may all still be waiting for a date.
        expected = state.filled[column] * len(values) >= 3 or len(values) >= NEWEST
        emptied = expected and values.first_valid_index() is None
        stopped = values.dtype.kind != "M" and state.filled[column] * len(recent) >= ENOUGH / 2 and recent.isna().all()
        if emptied or stopped:
            rows = "this database" if emptied else f"the newest {len(recent):,} rows"
            raise DataError(f"{name}.{column} had values at fit, and has none in {rows}. Mend the copy, or fit again.")
        then, now = state.size.get(column), _size(recent) if column in state.size else None
        if then and now is not None and not then / JUMP <= now <= then * JUMP:
            warnings.warn(
                f"{name}.{column} has changed in scale since fit: a large value was {then:.4g}, and is now {now:.4g}. "
                "If its unit has changed, the predictions are wrong.",
                DataWarning,
                stacklevel=2,
            )


def _newest(db: Database, name: str, since: int | None = None) -> np.ndarray:
    """A table's newest rows: only those from `since` on, if there are enough. Of an undated table, any rows."""
    size = len(db.tables[name].df)
    if name not in db.times:
        return np.arange(0, size, size // NEWEST + 1)
    times = db.times[name]
    rows = np.flatnonzero(times < db.end_of(name))
    if since is not None and (times[rows] >= since).sum() >= ENOUGH:
        rows = rows[times[rows] >= since]
    return rows if len(rows) <= NEWEST else rows[np.argpartition(times[rows], -NEWEST)[-NEWEST:]]


def _size(values: pd.Series) -> float | None:
    """The upper quartile of the magnitudes that are not zero. None if there are too few to say."""
    numbers = np.abs(to_numbers(values, str(values.name)))
    present, nonzero = numbers[~np.isnan(numbers)], numbers[numbers > 0]
    if len(nonzero) >= ENOUGH:
        return float(np.sort(nonzero)[len(nonzero) * 3 // 4])
    return 0.0 if len(present) >= 10 * ENOUGH and not len(nonzero) else None
