"""A sample of a large database on which every decision is made: whole entities, each with all its history."""

import numpy as np
import pandas as pd

from relpfn.data.database import Database
from relpfn.data.dates import ALWAYS, DAY, NEVER, as_times, from_ticks, to_ticks, without_placeholders
from relpfn.data.known.ends import STRAY_SLOWNESS, longest_quiet, real_end, sorted_moments
from relpfn.data.known.row_times import event_tables, known_ticks
from relpfn.data.large.batches import MAX_KEYS
from relpfn.data.large.reach import Reach, paths_below, table_at, with_ancestors
from relpfn.data.large.rows import HeldRows, StoredRows
from relpfn.data.large.store import Start, Store
from relpfn.data.sources.stored import Since

SAMPLE_CELLS = 6_000_000
FEWEST_ENTITIES = 50  # a parent of which the sample could hold fewer, such as a shop, is no entity to sample
NEWEST_ROWS = 2_000_000  # that are looked at to find where a table ends


def sample_frames(store: Store) -> dict[str, pd.DataFrame]:
    """The tables under a large table's entity are sampled with it. Other tables that are held stay whole."""
    large = sorted((rows for rows in store.rows.values() if isinstance(rows, StoredRows)), key=lambda rows: -rows.cells)
    starts: list[Start] = []
    sampled: set[str] = set()
    everything = {name: rows.columns for name, rows in store.rows.items()}
    for rows in large:
        if rows.name not in sampled:
            root = _entity_above(store, rows)
            reach = Reach(root, paths_below(store.schema, root, len(store.rows)), everything)
            below = {table_at(path, root) for path in reach.paths if all(step.down for step in path)}
            share = SAMPLE_CELLS / sum(store.rows[name].cells for name in below)
            starts.append((reach, _some_of(store, root, share)))
            sampled |= below
    for name, table in store.rows.items():
        if name not in sampled and isinstance(table, HeldRows):
            paths = with_ancestors(store.schema, name, [()], store.schema)
            starts.append((Reach(name, paths, everything), table.df))
    return store.gather(starts)


def _entity_above(store: Store, rows: StoredRows) -> str:
    """Go up, by the parent with most rows, to the first table that is held: from order lines to customers."""
    path = [rows.name]
    while isinstance(store.rows[path[-1]], StoredRows):
        parents = [store.rows[name] for name in store.schema[path[-1]]["foreign_keys"].values() if name not in path]
        parent = max(parents, key=lambda table: table.size, default=None)
        if parent is None or parent.size * min(1, SAMPLE_CELLS / rows.cells) < min(FEWEST_ENTITIES, rows.size / 1000):
            break
        path.append(parent.name)
    return path[-1]


def _some_of(store: Store, name: str, share: float) -> pd.Index | pd.DataFrame:
    rows = store.rows[name]
    size = min(rows.size, max(1, round(share * rows.size)))
    if store.schema[name]["primary_key"] is None or rows.size > MAX_KEYS:
        return rows.some_rows(size)
    return store.keys_of(name)[np.sort(np.random.default_rng(0).choice(rows.size, size, replace=False))]


def true_ends(store: Store, sample: Database) -> dict[str | None, int]:
    """Where each table's data ends, and under None the database's. A sample ends a little earlier."""
    newest = {name: _newest_times(store, sample, name) for name, table in sample.tables.items() if table.time_column}
    events = event_tables(sample)

    def end_of(names: list[str], sampled_end: int) -> int:
        """Among the newest rows alone, those after a night's pause may look like strays."""
        end = real_end(np.sort(np.concatenate([newest[name] for name in names])))
        return max(end, sampled_end) if any(store.rows[name].size > NEWEST_ROWS for name in names) else end

    ends: dict[str | None, int] = {name: end_of([name], sample.end_of(name)) for name in newest}
    for name in sample.times:  # parents come before the tables that take their time
        if name not in ends:
            end, links = sample.end_of(name), sample.tables[name].foreign_keys
            parents = [links[key] for key in sample.row_times[name].links]
            ends[name] = max([end, *(ends[p] for p in parents if sample.end_of(p) <= end + _slack(sample, name))])
    return ends | {None: end_of(events, sample.end_of()) if events else sample.end_of()}


def _newest_times(store: Store, sample: Database, name: str) -> np.ndarray:
    """The sorted times of a table's newest rows. Strays would be too many among those, so the sample rules them out."""
    rows, table, column = store.rows[name], sample.tables[name], str(sample.tables[name].time_column)
    moments = sorted_moments(sample.times[name])
    if len(table.df) == rows.size:
        return moments
    hint, since, until = None, ALWAYS, NEVER
    if rows.size > NEWEST_ROWS and len(real := moments[moments < sample.end_of(name)]):
        since, until = int(real[int(len(real) * (1 - NEWEST_ROWS / rows.size))]), real[-1] + 1 + _slack(sample, name)
        hint = Since(column, from_ticks(np.array([since - 2 * DAY]), False)[0].to_pydatetime())  # in any time zone
    newest = []
    for piece in rows.scan([column], hint):
        dates = as_times(piece[column], f"{name}.{column}", table.dates.get(column))
        dates = dates if sample.trusted else without_placeholders(dates)
        times = known_ticks(dates) if table.clockless else to_ticks(dates)
        newest.append(times[(times >= since) & (times < until)])
    return sorted_moments(np.concatenate(newest))


def _slack(sample: Database, name: str) -> int:
    """How much later than the sample's last row the table's may be."""
    moments = sorted_moments(sample.times[name])
    return STRAY_SLOWNESS * longest_quiet(moments[moments < sample.end_of(name)])
