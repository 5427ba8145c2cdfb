"""The ways in which a database ties entities to items, and the groups into which it sorts each."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from relpfn.data.columns import kind_of, to_numbers
from relpfn.data.database import Database
from relpfn.data.dates import NEVER
from relpfn.data.table import DataError, require_columns
from relpfn.features.answers import path_to, require_time
from relpfn.features.history import take

MAX_RELATIONS = 10
MAX_GROUPINGS = 4
NUMBER_BANDS = 8


class Touches(NamedTuple):
    """Which entity touched which item, and when; in order of time."""

    entities: np.ndarray
    items: np.ndarray
    times: np.ndarray

    def between(self, start: int, stop: int | np.ndarray) -> "Touches":
        window = slice(np.searchsorted(self.times, start), np.searchsorted(self.times, stop))
        return Touches(*(part[window] for part in self))


@dataclass(frozen=True)
class Relation:
    """The rows of a timed table, with the foreign keys that lead from each to an entity and to an item."""

    table: str
    to_entity: tuple[str, ...]
    to_item: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.table}[{'.'.join(self.to_entity)} to {'.'.join(self.to_item) or 'itself'}]"

    def touches(self, db: Database) -> Touches:
        """A touch is known once every row on the way to its entity and its item is."""
        require_time(db, self.table)
        times, ends = db.times[self.table], []
        for path in (self.to_entity, self.to_item):
            rows, table = np.arange(len(times)), self.table
            for key in path:
                rows, table = take(db.links[table][key], rows, -1), db.tables[table].foreign_keys[key]
                times = np.maximum(times, take(db.times_of(table), rows, NEVER))
            ends.append(rows)
        known = np.flatnonzero(times < NEVER)
        known = known[np.argsort(times[known], kind="stable")]
        return Touches(ends[0][known], ends[1][known], times[known])


def main_relation(db: Database, entity: str, items: str, events: str, via: tuple[str | None, str | None]) -> Relation:
    require_time(db, events)
    if (rows := db.known.rows(events)).source == "unknown":
        raise DataError(f"Nobody can say when the rows of {events!r} were known: {rows.evidence}.")
    if isinstance(via, str) or len(via) != 2:
        raise DataError(f"via takes two paths from {events!r}, to the entity and to the item, not {via!r}.")
    relation = Relation(events, path_to(db, events, entity, via[0]), path_to(db, events, items, via[1]))
    if relation.to_entity == relation.to_item:
        raise DataError(f"One key of {events!r} leads to both the entity and the item. Pass via=(one, another).")
    return relation


def other_relations(db: Database, entity: str, items: str, main: Relation, until: int) -> list[Relation]:
    """The shortest other ties that hold something of their own before `until`: wish lists, authorship, replies."""
    found = [
        Relation(table, to_entity, to_item)
        for table in db.tables
        if table in db.times and table != entity and db.known.rows(table).source in ("column", "parents")
        for to_entity, to_item in product(_paths(db, table, entity, entity), _paths(db, table, items, entity))
        if to_entity != to_item and len(to_entity) + len(to_item) <= 3
    ]
    kept: dict[int, Relation] = {}
    for relation in [main, *sorted(found, key=lambda one: len(one.to_entity) + len(one.to_item))]:
        touches = relation.touches(db).between(-NEVER, until)
        if relation == main or len(touches.times):
            kept.setdefault(hash(touches.entities.tobytes() + touches.items.tobytes()), relation)
        if len(kept) > MAX_RELATIONS:
            break
    return list(kept.values())[1:]


def groupings(db: Database, name: str, entity: str, until: int) -> dict[str, bool]:
    """Columns that sort a table's rows into groups, each with whether it is a number, to be cut into bands."""
    table, known = db.tables[name], np.flatnonzero(db.times_of(name) < until)
    kinds: dict[str, str | None] = {
        key: "category" for key, parent in table.foreign_keys.items() if parent not in (name, entity)
    }
    kinds |= {column: kind_of(table.df[column], known, column in table.categorical) for column in table.attributes}
    usable = [
        column
        for kind in ("category", "number")
        for column in kinds
        if kinds[column] == kind and _is_fixed(db, name, column) and table.df[column].iloc[known].nunique() > 1
    ]
    return {column: kinds[column] == "number" for column in usable[:MAX_GROUPINGS]}


def group_codes(db: Database, name: str, column: str, is_number: bool, cutoff: int) -> np.ndarray:
    """Each row's group, from 1 up. Group 0 holds rows with no value, and those not yet known at `cutoff`."""
    require_columns(db.tables[name].df, name, [column])
    known = db.times_of(name) < cutoff
    values = db.tables[name].df[column][known]
    if is_number:
        values = np.ceil(pd.Series(to_numbers(values, f"{name}.{column}")).rank(pct=True) * NUMBER_BANDS)
    codes = np.zeros(len(known), np.int64)
    codes[known] = pd.factorize(values)[0] + 1
    return codes


def _is_fixed(db: Database, table: str, column: str) -> bool:
    return db.known.columns(table)[column].verdict in ("fixed", "planned")


def _paths(db: Database, table: str, target: str, entity: str, links: int = 2) -> Iterator[tuple[str, ...]]:
    """None goes on from the entity's table, where a key such as `last_product_id` would give the future away."""
    if table == target:
        yield ()
    if links and table != entity:
        for key, parent in db.tables[table].foreign_keys.items():
            if _is_fixed(db, table, key):
                yield from ((key, *rest) for rest in _paths(db, parent, target, entity, links - 1))
