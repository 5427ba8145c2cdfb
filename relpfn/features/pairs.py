"""Features of what a row holds besides its entity: further keys, and facts that are known at the cutoff.

Each key or fact picks out a part of the entity's history: a customer's orders of this product, or a store's sales on
days with this promotion.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from relpfn.data.columns import Kind, kind_of, to_codes, to_numbers
from relpfn.data.database import Database
from relpfn.data.dates import ALWAYS, NEVER, as_times, date_format, has_zone, to_ticks
from relpfn.data.keys import as_text
from relpfn.data.table import DataError
from relpfn.features.feature import Feature
from relpfn.features.history import History, Queries, take
from relpfn.features.synthesis import Synthesis, middle_window
from relpfn.features.timing import calendar, days_between, weekday

FEW_VALUES = 24  # up to here, it is worth looking for earlier rows with the very same value
MOST_TRAITS = 3  # categories of a linked row, by each of which the entity's history is split


class Fact(NamedTuple):
    kind: Kind
    spelling: str | None = None  # of a date
    splits_history: bool = False


class Route(NamedTuple):
    """From each row of a table up to a row of another."""

    name: str
    rows: np.ndarray
    wait: np.ndarray | None = None  # when the row in between was known


def learn_fact(values: pd.Series) -> Fact:
    if spelling := date_format(values, f"rows.{values.name}"):
        return Fact("date", spelling, splits_history=True)
    kind = kind_of(values, categorical=values.dtype == "category")
    if kind is None and values.notna().any():
        raise DataError(f"rows.{values.name} holds ids or free text, which are no facts. If it is a key, use links=.")
    return Fact(kind or "number", splits_history=values.nunique() <= FEW_VALUES)


class Pairs:
    """The rows' own keys and facts, beside the history of their entities."""

    def __init__(self, synthesis: Synthesis, positions: np.ndarray, cutoffs: np.ndarray) -> None:
        self.synthesis, self.db, self.plan, self.wanted = synthesis, synthesis.db, synthesis.plan, synthesis.wanted
        self.entities, self.cutoffs = synthesis.arrived(self.plan.entity, positions, cutoffs).rows, cutoffs

    def of_link(self, key: str, table: str, linked: np.ndarray) -> Iterator[Feature]:
        """The description of the linked rows, and with rich primitives, what they and the entities did together."""
        if self.wanted.path(f"{key}."):
            yield from self.synthesis.describe(table, linked, self.cutoffs, f"{key}.")
        if not self.synthesis.rich:
            return
        linked = self.synthesis.arrived(table, linked, self.cutoffs).rows
        for name, to_entity in self._events():
            for to_link in self._routes(name, table):
                if to_link.name != to_entity.name:
                    is_plain = to_link.name.rpartition(".")[2] == key and table != self.plan.entity
                    path = f"{self._step(name, to_entity)}[same {key if is_plain else f'{to_link.name} as {key}'}"
                    yield from self._joint(name, to_entity, to_link, linked, f"{path}]", whole=True)
                    yield from self._by_traits(name, to_entity, to_link, table, linked, path)

    def of_fact(self, values: pd.Series, fact: Fact) -> Iterator[Feature]:
        column, where = str(values.name), f"rows.{values.name}"
        if fact.kind == "date":
            yield from self._of_date(column, as_times(values, where, fact.spelling))
            return
        feature = (
            Feature(column, to_numbers(values, where)) if fact.kind == "number" else Feature(column, *to_codes(values))
        )
        yield feature
        if not (self.synthesis.rich and fact.splits_history):
            return
        for name, to_entity in self._events():
            path = f"{self._step(name, to_entity)}[same {column}]"
            if self.plan.tables[name].kinds.get(column) in ("number", "category") and self.wanted.path(path):
                codes, labels = pd.factorize(self.db.tables[name].df[column])
                asked, asked_labels = pd.factorize(values)
                merged = pd.factorize(as_text(labels).append(as_text(asked_labels)))[0]
                theirs, ours = take(merged[: len(labels)], codes, -1), take(merged[len(labels) :], asked, -1)
                yield from self._joint(name, to_entity, Route(column, theirs), ours, path)

    def _of_date(self, column: str, dates: pd.Series) -> Iterator[Feature]:
        ticks = to_ticks(dates)
        if (self.cutoffs == NEVER).all() and len(ticks):
            yield Feature(f"day({column})", days_between(np.zeros_like(ticks), ticks))
        else:
            if dates.notna().any() and self.db.times and has_zone(dates) != self.db.zoned:
                raise DataError(f"rows.{column} and the database's times must both have a time zone, or neither.")
            yield Feature(f"days_until({column})", days_between(self.cutoffs, ticks))
        if not self.synthesis.rich:
            return
        yield from calendar(column, ticks)
        for name, to_entity in self._events():
            path = f"{self._step(name, to_entity)}[same weekday as {column}]"
            if self.db.tables[name].time_column and "." not in to_entity.name and self.wanted.path(path):
                weekdays = Route(column, weekday(self.db.stamps[name]))
                yield from self._joint(name, to_entity, weekdays, np.where(ticks == NEVER, -1, weekday(ticks)), path)

    def _by_traits(
        self, name: str, to_entity: Route, to_link: Route, table: str, linked: np.ndarray, path: str
    ) -> Iterator[Feature]:
        """How often the entity chose rows like the linked one: of its category, or with its parent."""
        kinds, parents = self.plan.tables[table].kinds, self.synthesis.parents(table)
        for trait in [*parents, *(column for column, kind in kinds.items() if kind == "category")][:MOST_TRAITS]:
            if not self.wanted.path(f"{path}.{trait}]"):
                continue
            if trait in parents:
                codes = self.db.links[table][trait]
            else:
                everyone = np.arange(len(self.db.tables[table].df))
                codes = np.nan_to_num(self.synthesis.read(table, trait, everyone).values, nan=-1).astype(np.int64)
            alike = to_link._replace(rows=take(codes, to_link.rows, -1))
            history = self._history(name, to_entity, alike, take(codes, linked, -1))
            yield from self.synthesis.counts(name, history, f"{path}.{trait}]", detailed=False)

    def _joint(
        self, name: str, to_entity: Route, to_other: Route, others: np.ndarray, path: str, whole: bool = False
    ) -> Iterator[Feature]:
        """Aggregates of the rows of `name` that lead to both the entity and `others`. A pair gets the `whole` range."""
        if not self.wanted.path(path):
            return
        history, windows = self._history(name, to_entity, to_other, others), self.plan.tables[name].windows
        yield from self.synthesis.counts(name, history, path, detailed=whole)
        yield from self.synthesis.columns(
            name, history, history.rows, path, middle_window(windows) if whole else windows, whole
        )
        if whole:
            all_rows = self._history(name, to_entity, Route("", np.zeros_like(to_other.rows)), np.zeros_like(others))
            yield Feature(f"share({path})", history.count / np.where(all_rows.count > 0, all_rows.count, np.nan))

    def _history(self, name: str, to_entity: Route, to_other: Route, others: np.ndarray) -> History:
        width = int(max(others.max(initial=0), to_other.rows.max(initial=0))) + 1

        def pair_numbers(entities: np.ndarray, partners: np.ndarray) -> np.ndarray:
            return np.where((entities < 0) | (partners < 0), -1, entities * width + partners)

        wanted = pair_numbers(self.entities, others)
        asked, pairs = pd.factorize(wanted)
        queries = Queries(np.where(wanted < 0, -1, asked), self.cutoffs, len(pairs))
        owner = queries.owner_of_row[pd.Index(pairs).get_indexer(pair_numbers(to_entity.rows, to_other.rows))]
        times, stamps = self.synthesis.known(name)
        for route in (to_entity, to_other):
            times = times if route.wait is None else np.maximum(times, route.wait)
        return History(queries, owner, times, stamps=stamps)

    def _events(self) -> Iterator[tuple[str, Route]]:
        """The tables whose rows belong to an entity, each with the way up to it."""
        for name, plan in self.plan.tables.items():
            if not plan.hidden:
                yield from ((name, route) for route in self._routes(name, self.plan.entity))

    def _routes(self, name: str, target: str) -> list[Route]:
        """The links from a table to `target`, or if there are none, the ways through one table in between."""
        links, parents = self.db.links, self.synthesis.parents(name)
        direct = [Route(key, links[name][key]) for key, parent in parents.items() if parent == target]
        return direct or [
            Route(
                f"{key}.{second}",
                take(links[parent][second], links[name][key], -1),
                take(self.db.times_of(parent), links[name][key], ALWAYS),
            )
            for key, parent in parents.items()
            if parent not in (name, self.plan.entity) and name != target
            for second, to in self.synthesis.parents(parent).items()
            if to == target
        ]

    def _step(self, name: str, to_entity: Route) -> str:
        if to_entity.name in self.db.links[name]:
            return self.synthesis.step(name, to_entity.name)
        return f"{name}[{to_entity.name}]"


def find_links(db: Database, rows: pd.DataFrame, links: Mapping[str, str], strict: bool) -> dict[str, np.ndarray]:
    """For each further key, its row in its table, or -1. If `strict`, keys that match nothing at all are an error."""
    return {key: db.find(table, rows[key], f"rows.{key}", strict) for key, table in links.items()}
