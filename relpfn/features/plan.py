"""Everything about features that depends on the data: column types, window lengths and common categories.

A plan is made once, from rows that precede the training cutoffs, and then holds for any later copy of the database.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from relpfn.data.columns import Kind, by_frequency, kind_of
from relpfn.data.database import Database
from relpfn.data.dates import ALWAYS, DAY, NEVER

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
    planned: list[str] = field(default_factory=list)  # dates that are read before they have come
    closed_links: list[str] = field(default_factory=list)  # overwritten, and so not followed
    hidden: bool = False  # nobody can say when its rows arrived, so they are nobody's children


@dataclass(frozen=True)
class Plan:
    entity: str
    primitives: Primitives
    depth: int
    tables: dict[str, TablePlan]
    sees_itself: bool = False  # a row that is stamped at its own cutoff has arrived
    calendar: bool = False  # features of the hour, weekday and season of dates, and of the time between them


def make_plan(
    db: Database,
    entity: str,
    cutoff: int,
    primitives: Primitives,
    depth: int,
    exclude: Collection[str],
    linked: Iterable[str] = (),
) -> Plan:
    """Plan from the rows before `cutoff`. No feature will read the entity table's `exclude` columns.

    `linked` are further tables whose rows will be described. What the audit leaves out is named in a warning.
    """
    if primitives not in ("rich", "paper") or depth not in (1, 2):
        raise ValueError(f"primitives must be 'rich' or 'paper' and depth 1 or 2, not {primitives!r} and {depth!r}.")
    near = {entity, *linked}
    for _ in range(depth):
        near |= {
            t for name in near for t in (*db.tables[name].foreign_keys.values(), *(c for c, _ in db.children(name)))
        }
    rich = primitives == "rich"
    audited = not db.trusted and cutoff != NEVER  # without cutoffs there is no future to hide
    tables = {
        name: _plan_table(db, name, cutoff, rich, exclude if name == entity else (), audited)
        for name in db.tables
        if name in near
    }
    if audited:
        db.known.report(tables, entity)
    return Plan(entity, primitives, depth, tables, sees_itself=audited, calendar=audited and rich)


def _plan_table(db: Database, name: str, cutoff: int, rich: bool, exclude: Collection[str], audited: bool) -> TablePlan:
    table, times = db.tables[name], db.times.get(name)
    verdicts = {column: found.verdict for column, found in db.known.columns(name).items()} if audited else {}
    visible = np.arange(len(table.df)) if times is None else np.flatnonzero(times < cutoff)
    visible = visible[:: len(visible) // 100_000 + 1]
    kinds: dict[str, Kind] = {}
    shares = {}
    for column in table.attributes:
        if column in exclude or verdicts.get(column) == "unknown":
            continue
        values = table.df[column]
        kind = kind_of(values, visible, column in table.categorical)
        if kind is not None:
            kinds[column] = kind
        if kind == "category" and rich:
            common = by_frequency(values.iloc[visible])
            shares[column] = sorted(common)[1:] if len(common) <= 2 else sorted(common[:MAX_SHARES])
    hidden = audited and db.known.rows(name).source == "unknown"
    return TablePlan(
        kinds,
        shares,
        windows=_windows(db.stamps[name][visible]) if rich and times is not None else [],
        planned=[c for c, kind in kinds.items() if kind == "date" and verdicts.get(c) in ("planned", "fixed")],
        closed_links=[key for key in table.foreign_keys if verdicts.get(key) == "unknown" and not hidden],
        hidden=hidden,
    )


def _windows(times: np.ndarray) -> list[str]:
    """The longest windows that are well inside the table's history, and no finer than its timestamps."""
    moments = np.sort(times[times > ALWAYS])
    gaps = np.diff(moments)
    if not gaps.any():
        return []
    span, step = moments[-1] - moments[len(moments) // 100], np.median(gaps[gaps > 0])
    return [label for label, length in WINDOWS.items() if step <= length <= span * 0.6][-MAX_WINDOWS:]
