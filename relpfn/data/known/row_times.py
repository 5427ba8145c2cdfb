"""When each row came to be known: from its own date, from the event that it is part of, or from its first event."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from relpfn.data.dates import ALWAYS, DAY, NEVER, local_ticks, to_ticks
from relpfn.data.known.findings import STATED
from relpfn.data.known.name_hints import LASTING, hints
from relpfn.data.known.newest_rows import changes_after_arrival

if TYPE_CHECKING:
    from relpfn.data.database import Database

NEARLY_ALL = 0.9
SAMPLE = 50_000


class RowTime(NamedTuple):
    """How a table's rows are dated. `links` lead to the dated parents that an undated row must wait for."""

    source: Literal["column", "parents", "first event", "always", "unknown"]
    evidence: str = ""
    links: tuple[str, ...] = ()
    main: str | None = None  # the one of them without which a row has no time


class RowsBelow(NamedTuple):
    """The rows of a dated table that lie below another table's rows."""

    table: str
    owners: np.ndarray  # for each of its rows, the row above, or -1


def is_clockless(dates: pd.Series) -> bool:
    """Whether midnight stands for a whole day: it is much commoner than any other time."""
    ticks = local_ticks(dates.iloc[:: len(dates) // SAMPLE + 1])
    clocks, counts = np.unique(ticks[ticks != NEVER] % DAY, return_counts=True)
    if not len(clocks) or clocks[0] != 0:
        return False
    return bool(counts[0] > 3 * counts[1:].max(initial=0) and counts[0] > counts.sum() / 20)


def known_ticks(dates: pd.Series) -> np.ndarray:
    """When each date has surely passed: one without a clock may mean any moment of its day."""
    ticks = to_ticks(dates)
    return ticks + (DAY - 1) * ((local_ticks(dates) % DAY == 0) & (ticks != NEVER))


def parents_first(db: "Database") -> Iterator[tuple[str, dict[str, str]]]:
    """The tables without a time column, each with the links along which it could take a time."""
    graph = nx.DiGraph([(to, name) for name, table in db.tables.items() for to in table.foreign_keys.values()])
    graph.add_nodes_from(db.tables)
    circles = nx.condensation(graph)
    for circle in nx.topological_sort(circles):
        members = circles.nodes[circle]["members"]
        # Within a circle of links (customers.last_order, orders.customer), the untimed table whose rows are
        # referred to many times is the older one. It must not wait for the other.
        for name in sorted(name for name in members if not db.tables[name].time_column):
            table = db.tables[name]
            older = {
                key: parent
                for key, parent in table.foreign_keys.items()
                if parent not in members or db.sizes[parent] < db.sizes[name]
            }
            yield name, older


def judge_rows(db: "Database", name: str, links: dict[str, str]) -> RowTime:
    """How to date an undated table. Its parents have been dated by now, where they can be."""
    dating = _judge_rows(db, name, links)
    # A line without its order has no date. One without a coupon has, as has a customer without a campaign.
    if not dating.links or any(db.tables[child].time_column for child, _ in db.children(name)):
        return dating
    return dating._replace(main=max(dating.links, key=lambda key: len(db.times[links[key]])))


def _judge_rows(db: "Database", name: str, links: dict[str, str]) -> RowTime:
    table, dated = db.tables[name], tuple(key for key, parent in links.items() if parent in db.times)
    keys = set(table.foreign_keys)
    if db.trusted or keys & set(table.fixed):
        return RowTime("parents" if dated else "always", STATED, dated)
    if keys and keys <= set(table.unknown) and not _leads_to_dates(db, name):
        return RowTime("unknown", STATED)
    doubts = []
    for key in dated:
        doubts.append(_doubt_about_parts(db, name, key))
        if doubts[-1] is None:
            return RowTime("parents", f"nearly every row of {links[key]} has some", dated)
    if _leads_to_dates(db, name):
        return RowTime("first event", "it has no time, and dated rows refer to it", dated)
    if table.fixed and not keys & set(table.unknown):
        return RowTime("parents" if dated else "always", STATED, dated)
    if not set(table.foreign_keys.values()) - {name}:
        return RowTime("always", "it has no time and no parent")
    return RowTime("unknown", f"it has no time, and {doubts[0] if doubts else 'neither have its parents'}")


def inherit(db: "Database", name: str, times: dict[str, np.ndarray]) -> np.ndarray:
    """A row exists once all its timed parents do."""
    table, dating = db.tables[name], db.row_times[name]
    time = np.full(len(table.df), ALWAYS)
    for key in dating.links:
        inherited = np.append(times[table.foreign_keys[key]], NEVER)[db.links[name][key]]
        if key != dating.main:
            inherited[table.df[key].isna().to_numpy()] = ALWAYS
        time = np.maximum(time, inherited)
    return time


def event_tables(db: "Database") -> list[str]:
    """The tables that show where the database ends. A small parent of many events may hold plans."""
    sizes = {name: len(table.df) for name, table in db.tables.items() if table.time_column}
    return [name for name in sizes if all(sizes.get(child, 0) <= 5 * sizes[name] for child, _ in db.children(name))]


def events_below(db: "Database", name: str) -> Iterator[RowsBelow]:
    """The dated children of a table, and their dated children."""
    for child, key in db.children(name):
        link = db.links[child][key]
        if _are_events(db, child):
            yield RowsBelow(child, link)
        direct = {table for table, _ in db.children(name)}
        for grandchild, second in db.children(child):
            if _are_events(db, grandchild) and grandchild not in direct | {name}:
                yield RowsBelow(grandchild, np.append(link, -1)[db.links[grandchild][second]])


def first_events(db: "Database", name: str) -> np.ndarray:
    """For each row, when the first dated row that refers to it, directly or not, was known."""

    def first(parent: str, above: set[str]) -> np.ndarray:
        found = np.full(len(db.tables[parent].df) + 1, NEVER)  # the last entry takes the rows without a parent
        for child, key in db.children(parent):
            if child not in above:
                times = db.times[child] if _are_events(db, child) else first(child, above | {child})
                np.minimum.at(found, db.links[child][key], times)
        return found[:-1]

    return np.maximum(first(name, {name}), db.times_of(name))


def _are_events(db: "Database", name: str) -> bool:
    return name in db.times and db.row_times[name].source in ("column", "parents")


def _leads_to_dates(db: "Database", name: str) -> bool:
    """Whether dated rows refer to the table: directly, or through undated ones such as order lines."""
    below: set[str] = set()
    waiting = [name]
    while waiting:
        children = {child for child, _ in db.children(waiting.pop())} - below - {name}
        below |= children
        waiting += children
    dated = {table for table in db.tables if db.tables[table].time_column}
    for table in below:
        others = [key for key, parent in db.tables[table].foreign_keys.items() if parent in dated]
        if table in dated or any(_doubt_about_parts(db, table, key) is None for key in others):
            return True
    return False


def _doubt_about_parts(db: "Database", name: str, key: str) -> str | None:
    """Why the rows of `name` cannot be taken for parts of their parents along `key`, as lines are of an order."""
    parent, link = db.tables[name].foreign_keys[key], db.links[name][key]
    born = db.times[parent]
    if _is_calendar(born):
        return None
    counts = np.bincount(link + 1, minlength=len(born) + 1)[1:]
    past = born < db.end_of(parent)
    share = (counts[past] > 0).mean() if past.any() else 1.0
    if share < NEARLY_ALL:
        return f"only {share:.0%} of {parent} have such rows"
    if not _are_events(db, parent) or _is_lasting(db, parent, counts):
        return f"rows of {parent} last, so it may have been written at any time since"
    if changes_after_arrival(pd.DataFrame({name: np.where(counts > 0, 1, np.nan)}), born, db.end_of(parent)):
        return f"the newest rows of {parent} have none yet"
    return None


def _is_calendar(times: np.ndarray) -> bool:
    return 28 <= len(times) <= SAMPLE and bool((np.diff(np.sort(times)) == DAY).all())


def _is_lasting(db: "Database", name: str, counts: np.ndarray) -> bool:
    """Whether things go on happening to a table's rows, as to customers, and not only as they arrive."""
    born = db.times[name]
    if hints(name, LASTING):
        return True
    for table, owners in events_below(db, name):
        if not db.tables[table].time_column:
            continue
        rows = slice(None, None, len(owners) // SAMPLE + 1)
        times, above = db.times[table][rows], np.append(born, NEVER)[owners[rows]]
        both = (times != NEVER) & (above != NEVER)
        if both.sum() < 2:
            continue
        delay, span = np.median(times[both] - above[both]), np.ptp(np.quantile(times[both], [0.01, 0.99]))
        repeated = (owners >= 0).sum() >= 2 * np.count_nonzero(np.bincount(owners + 1)[1:])
        patience = 0.25 if not repeated else 0.1 if db.tables[name].foreign_keys else 0.02
        if delay > max(DAY, patience * span):
            return True
    # Older rows have more children, so those arrived over time.
    some = np.flatnonzero(born != NEVER)[:: len(born) // SAMPLE + 1]
    older, newer = np.array_split(counts[some[np.argsort(born[some])]], 2)
    return len(newer) >= 20 and bool(older.mean() - newer.mean() > max(0.5 * newer.mean(), 0.3 * older.std()))
