"""Labels and features for a large database: the usual code, run on one batch of entities at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

import numpy as np
import pandas as pd

from relpfn.data.database import Database
from relpfn.data.keys import as_text, distinct_index, find_rows
from relpfn.data.large.reach import Path, Reach, paths_around, paths_below, with_ancestors
from relpfn.features.feature import Feature, Wanted
from relpfn.features.plan import Plan

if TYPE_CHECKING:
    from relpfn.data.large.database import LargeDatabase
    from relpfn.data.large.store import Start

Describe = Callable[[Database, pd.DataFrame], Iterator[Feature]]


class Asked(NamedTuple):
    """Rows that want features."""

    rows: pd.DataFrame
    positions: np.ndarray  # in the entity table, or -1
    links: Mapping[str, str] = {}
    has_facts: bool = False


def is_large(db: Database) -> "TypeGuard[LargeDatabase]":
    return db.sample is not db


def rows_in_batches(db: "LargeDatabase", reach: Reach, answer: Callable[[Database], pd.DataFrame]) -> pd.DataFrame:
    """What `answer` would give for the whole database: rows of a key and a cutoff, in order of cutoff and entity."""
    keys, key = db.keys_of(reach.entity), db.tables[reach.entity].primary_key
    frames, places = [], []
    for batch, frame in db.in_batches(reach, np.arange(len(keys)), lambda batch: answer):
        found = find_rows(frame[key], keys[batch], f"{reach.entity}.{key}")
        frames.append(frame[found >= 0])  # the others are there only as parents or children of these
        places.append(batch[found[found >= 0]])
    rows = pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)
    frames.clear()
    moments = pd.factorize(rows["cutoff"], sort=True)[0]
    return rows.iloc[np.argsort(moments * len(keys) + np.concatenate(places), kind="stable")].reset_index(drop=True)


def features_in_batches(
    db: "LargeDatabase", plan: Plan, wanted: Wanted, asked: Asked, describe: Describe
) -> Iterator[Feature]:
    """What `describe(db, rows)` would give."""
    rows, positions = asked.rows, asked.positions
    if not (positions >= 0).any() and not asked.links:
        return describe(db.blank, rows)
    # A row whose entity is unknown still has features, and may go with any batch.
    positions = np.where(positions < 0, positions.max(initial=0), positions)
    columns = _columns_read(plan, wanted)

    def rows_of(batch: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(positions, batch))

    def linked_from(batch: np.ndarray) -> "list[Start]":
        return [
            (
                Reach(table, _paths(db, table, plan.depth, wanted, f"{key}.", pairs=False), columns),
                distinct_index(rows[key].iloc[rows_of(batch)], f"rows.{key}"),
            )
            for key, table in asked.links.items()
        ]

    pairs = plan.primitives == "rich" and (bool(asked.links) or asked.has_facts)
    reach = Reach(plan.entity, _paths(db, plan.entity, plan.depth, wanted, "", pairs), columns)
    results = db.in_batches(
        reach, np.unique(positions), lambda batch: partial(_describe, describe, rows.iloc[rows_of(batch)]), linked_from
    )
    return _joined(((rows_of(batch), features) for batch, features in results), len(rows))


def _describe(describe: Describe, rows: pd.DataFrame, db: Database) -> list[Feature]:
    return list(describe(db, rows))


def _columns_read(plan: Plan, wanted: Wanted) -> dict[str, Collection[str]]:
    """A feature's name spells out each column that it reads."""
    names = None if wanted.names is None else "\n".join(wanted.names)
    return {name: [c for c in table.kinds if names is None or c in names] for name, table in plan.tables.items()}


def _paths(db: Database, start: str, depth: int, wanted: Wanted, prefix: str, pairs: bool) -> list[Path]:
    """The paths of the wanted features. Those by way of a parent may reach very far, so none is followed in vain."""

    def is_wanted(path: Path) -> bool:
        if not path:
            return True
        first, last = path[0], path[-1]
        if first.down:
            return not prefix or wanted.path(prefix + first.child)
        return wanted.path(f"{prefix}{first.key}.{last.child if last.down else ''}")

    paths = [path for path in paths_around(db.schema, start, depth) if is_wanted(path)]
    if pairs:  # an entity's events are matched with the rows' other keys along links of their own
        paths += [path for path in paths_below(db.schema, start, 2) if path not in paths]
    return with_ancestors(db.schema, start, paths, [name for name in db.tables if not db.tables[name].time_column])


def _joined(batches: Iterator[tuple[np.ndarray, list[Feature]]], size: int) -> Iterator[Feature]:
    """Each batch numbers its categories in its own way."""
    joined: list[Feature] = []
    for places, features in batches:
        joined = joined or [feature._replace(values=np.empty(size)) for feature in features]
        for number, (whole, part) in enumerate(zip(joined, features, strict=True)):
            if whole.labels is None or part.labels is None:
                whole.values[places] = part.values
                continue
            known = as_text(whole.labels)
            labels = _appended(whole.labels, part.labels[~as_text(part.labels).isin(known)])
            whole.values[places] = _renumbered(part.values, as_text(labels).get_indexer(as_text(part.labels)))
            joined[number] = whole._replace(labels=labels)
    for name, values, labels in joined:
        if labels is not None and not labels.is_monotonic_increasing:
            order = labels.argsort()
            values, labels = _renumbered(values, np.argsort(order)), labels[order]
        yield Feature(name, values, labels)


def _appended(labels: pd.Index, more: pd.Index) -> pd.Index:
    """An index that is empty may have any type, which must not spread."""
    if not len(more):
        return labels
    return labels.append(more) if len(labels) else more


def _renumbered(codes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return np.append(numbers, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.int64)]
