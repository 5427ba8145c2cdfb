"""Everything about features that depends on the data: column types, window lengths and common categories.

A plan is made once, from rows that precede the training cutoffs, and then holds for any later copy of the database.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from relpfn.data.columns import Kind, by_frequency, kind_of
from relpfn.data.database import Database
from relpfn.data.dates import ALWAYS, DAY

Primitives = Literal["rich", "paper"]
WINDOWS = {
    "10min": DAY // 144,
    "1h": DAY // 24,
    "6h": DAY // 4,
    **{f"{days}d": days * DAY for days in (1, 7, 30, 90, 365, 1095)},
}
MAX_WINDOWS = 4
MAX_SHARES = 4  # categories of a column that get a share of their own


@dataclass(frozen=True)
class TablePlan:
    kinds: dict[str, Kind]
    shares: dict[str, list[str]]
    windows: list[str]


@dataclass(frozen=True)
class Plan:
    entity: str
    primitives: Primitives
    depth: int
    tables: dict[str, TablePlan]


def make_plan(
    db: Database, entity: str, cutoff: int, primitives: Primitives, depth: int, exclude: Collection[str]
) -> Plan:
    """Plan from the rows before `cutoff`. No feature will read the entity table's `exclude` columns."""
    if primitives not in ("rich", "paper") or depth not in (1, 2):
        raise ValueError(f"primitives must be 'rich' or 'paper' and depth 1 or 2, not {primitives!r} and {depth!r}.")
    near = {entity}
    for _ in range(depth):
        near |= {
            t for name in near for t in (*db.tables[name].foreign_keys.values(), *(c for c, _ in db.children(name)))
        }
    rich = primitives == "rich"
    tables = {
        name: _plan_table(db, name, cutoff, rich, exclude if name == entity else ())
        for name in db.tables
        if name in near
    }
    return Plan(entity, primitives, depth, tables)


def _plan_table(db: Database, name: str, cutoff: int, rich: bool, exclude: Collection[str]) -> TablePlan:
    table, times = db.tables[name], db.times.get(name)
    visible = np.arange(len(table.df)) if times is None else np.flatnonzero(times < cutoff)
    visible = visible[:: len(visible) // 100_000 + 1]
    kinds: dict[str, Kind] = {}
    shares = {}
    for column in table.attributes:
        values = table.df[column]
        kind = None if column in exclude else kind_of(values, visible, column in table.categorical)
        if kind is not None:
            kinds[column] = kind
        if kind == "category" and rich:
            common = by_frequency(values.iloc[visible])
            shares[column] = sorted(common)[1:] if len(common) <= 2 else sorted(common[:MAX_SHARES])
    return TablePlan(kinds, shares, _windows(times[visible]) if rich and times is not None else [])


def _windows(times: np.ndarray) -> list[str]:
    """The longest windows that are well inside the table's history, and no finer than its timestamps."""
    moments = np.sort(times[times > ALWAYS])
    gaps = np.diff(moments)
    if not gaps.any():
        return []
    span, step = moments[-1] - moments[len(moments) // 100], np.median(gaps[gaps > 0])
    return [label for label, length in WINDOWS.items() if step <= length <= span * 0.6][-MAX_WINDOWS:]
