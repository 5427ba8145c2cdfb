"""For each entity, the items that are worth a closer look, and features of each such pair.

Everything is a sparse matrix of entities by items, cut down row by row, so that no step grows with their product.
Older touches fade: their weight falls by e in some number of horizons, the `memory`.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from relpfn.data.database import Database
from relpfn.data.dates import ALWAYS, DAY, NEVER
from relpfn.features.labels import first_known
from relpfn.features.relations import Relation, Touches, group_codes
from relpfn.features.sparse_rows import entries_at, largest, largest_of_product, row_of_entries, with_entries

MEMORIES = {"lately": 0.25, "recently": 1.0, "in the long run": 4.0}
HISTORY = 60  # of an entity's items that speak for its taste
WITNESSES = 200_000  # the most lately active entities, whose items show what goes with what
NEIGHBOURS = 150  # of each item, or items of each group
FROM_OWN, FROM_POPULAR, FROM_WALK, FROM_OTHER = 60, 15, 25, 8  # candidates that each source proposes


@dataclass(frozen=True)
class PairPlan:
    """What `fit` has settled."""

    entity: str
    items: str
    horizon: int  # in ticks
    main: Relation
    others: list[Relation]
    entity_groupings: dict[str, bool]
    item_groupings: dict[str, bool]
    new_only: bool

    def touches(self, db: Database) -> dict[Relation, Touches]:
        return {relation: relation.touches(db) for relation in (self.main, *self.others)}


class ProposedPairs(NamedTuple):
    asked: np.ndarray  # positions among the entities that were asked about, ascending
    items: np.ndarray
    features: pd.DataFrame


class Signal(NamedTuple):
    """A score for each pair: a row of `left` for the entity, times `right` if there is one."""

    left: csr_array
    right: csr_array | None
    proposes: int
    is_own: bool = False  # whether it scores just the items that the entity has touched

    def of(self, entities: np.ndarray) -> csr_array:
        return self.left[entities] if self.right is None else self.left[entities] @ self.right


class PairHistory:
    """One relation's touches before a cutoff, gathered by pair. The last row is that of an unknown entity."""

    def __init__(self, touches: Touches, shape: tuple[int, int], cutoff: int, horizon: int) -> None:
        touches = touches.between(-NEVER, cutoff)
        places = touches.entities * shape[1] + touches.items
        order = np.argsort(places, kind="stable")
        places, self._ages = places[order], (cutoff - touches.times[order]) / horizon
        is_first = np.diff(places, prepend=-1) > 0
        self._pair = np.cumsum(is_first) - 1
        self.entities, self.items = np.divmod(places[is_first], shape[1])
        counts = np.bincount(self._pair).astype(np.float32)
        self.counts = csr_array((counts, self.items, np.searchsorted(self.entities, np.arange(shape[0] + 1))), shape)
        #: in horizons, for each pair
        self.since_first, self.since_last = self._ages[is_first], self._ages[np.diff(places, append=-1) != 0]

    def faded(self, memory: float) -> csr_array:
        return self.matrix(np.bincount(self._pair, np.exp(-self._ages / memory)))

    def matrix(self, entries: np.ndarray) -> csr_array:
        return with_entries(self.counts, entries)

    def by_item(self, entries: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.items, entries, self.counts.shape[1])

    def by_entity(self, entries: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.entities, entries, self.counts.shape[0])


class Candidates:
    """All that was known before one cutoff, ready to propose pairs for any entities."""

    def __init__(self, db: Database, plan: PairPlan, touches: dict[Relation, Touches], cutoff: int) -> None:
        self.plan = plan
        shape = (len(db.keys_of(plan.entity)) + 1, len(db.keys_of(plan.items)))
        self.own = PairHistory(touches[plan.main], shape, cutoff, plan.horizon)
        self.signals: dict[str, Signal] = {}
        self.of_pair: dict[str, csr_array] = {}
        self.of_item: dict[str, np.ndarray] = {}
        self.of_entity: dict[str, np.ndarray] = {}
        born = first_known(db, plan.items)
        self.item_exists = born < cutoff
        self._add_own_history(np.where(self.item_exists & (born > ALWAYS), cutoff - born, 0) / plan.horizon)
        self._add_season(touches[plan.main], cutoff)
        self._add_walks()
        for relation in plan.others:
            self._add_relation(str(relation), PairHistory(touches[relation], shape, cutoff, plan.horizon))
        for column, is_number in plan.item_groupings.items():
            self._add_item_groups(column, group_codes(db, plan.items, column, is_number, cutoff))
        for column, is_number in plan.entity_groupings.items():
            self._add_entity_groups(column, np.append(group_codes(db, plan.entity, column, is_number, cutoff), 0))
        existing, newest_first = np.flatnonzero(self.item_exists), self.of_item["days since the item appeared"]
        self.best_sellers = [
            existing[np.lexsort((newest_first[existing], -self.of_item[f"popularity {name}"][existing]))]
            for name in ("lately", "recently")
        ]

    def pairs(self, entities: np.ndarray, least: int = 0) -> ProposedPairs:
        """At least `least` candidates for each of `entities`, if there are as many items. An unknown one is -1."""
        entities = np.where(entities < 0, self.own.counts.shape[0] - 1, entities)
        seen = self.own.matrix(np.ones(self.own.counts.nnz))[entities]
        scores = {name: signal.of(entities) for name, signal in self.signals.items()}
        proposed = [self._best_sellers(order, seen, max(least + 1, FROM_POPULAR)) for order in self.best_sellers]
        for name, signal in self.signals.items():
            # Only an entity's own history proposes what it has had before, so that the other sources add something.
            if signal.proposes and not (signal.is_own and self.plan.new_only):
                scored = scores[name] if signal.is_own else _without(scores[name], seen)
                proposed.append(largest(scored, signal.proposes))
        chosen = reduce(add, proposed)
        if self.plan.entity == self.plan.items:  # whom to follow, say: nobody is offered to themselves
            chosen = _without(chosen, _members(entities, chosen.shape[1] + 1)[:, :-1])
        chosen.sort_indices()
        asked, items = row_of_entries(chosen), chosen.indices
        columns = {name: entries_at(matrix[entities], chosen) for name, matrix in self.of_pair.items()}
        for name in columns:
            if name.startswith("days"):  # for a pair with no touch, they are unknown and not zero
                columns[name][columns["touches"] == 0] = np.nan
        for name, matrix in scores.items():
            columns[name] = entries_at(matrix, chosen)
            best = np.zeros(len(entities), np.float32)
            np.maximum.at(best, asked, columns[name])
            columns[f"{name}, over the entity's best"] = columns[name] / (best[asked] + 1e-12)
        columns |= {name: values[items].astype(np.float32) for name, values in self.of_item.items()}
        columns |= {name: values[entities][asked].astype(np.float32) for name, values in self.of_entity.items()}
        return ProposedPairs(asked, items, pd.DataFrame(columns, copy=False))

    def _best_sellers(self, order: np.ndarray, seen: csr_array, count: int) -> csr_array:
        """The first `count` items of `order` for each entity; if it must be new to them, the first that are."""
        lengths = (count + np.diff(seen.indptr) * self.plan.new_only).clip(max=len(order))
        bounds = np.append(0, np.cumsum(lengths))
        ranks = np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)
        listed = csr_array((1 / (1 + ranks), order[ranks], bounds), seen.shape)
        return largest(_without(listed, seen), count) if self.plan.new_only else listed

    def _add_own_history(self, item_age: np.ndarray) -> None:
        own = self.own
        counts, active = own.counts.data, own.by_entity(own.counts.data)
        for name, memory in MEMORIES.items():
            faded = own.faded(memory)
            self.signals[f"own touches {name}"] = Signal(
                faded, None, FROM_OWN if memory > 1 else FROM_OTHER, is_own=True
            )
            self.of_entity[f"activity {name}"] = own.by_entity(faded.data)
        for name, memory in {"just now": 0.06, **MEMORIES}.items():
            self.of_item[f"popularity {name}"] = _over_the_top(own.by_item(np.exp(-own.since_last / memory)))
        item_pause, entity_pause = np.full(own.counts.shape[1], np.nan), np.full(own.counts.shape[0], np.nan)
        np.fmin.at(item_pause, own.items, own.since_last)
        np.fmin.at(entity_pause, own.entities, own.since_last)
        days, is_repeated = self.plan.horizon / DAY, own.since_first - own.since_last > 0.1
        self.of_pair |= {
            "touches": own.counts,
            "days since the last touch": own.matrix(days * own.since_last),
            "days since the first touch": own.matrix(days * own.since_first),
            "days active since the last touch": own.matrix(days * (own.since_last - entity_pause[own.entities])),
        }
        popularity = self.of_item["popularity lately"]
        self.of_item |= {
            "popularity ever": _over_the_top(own.by_item()),
            "trend of the item": (popularity + 0.01) / (self.of_item["popularity in the long run"] + 0.01),
            "repeat rate of the item": own.by_item(is_repeated) / (own.by_item() + 5),
            "days since the item appeared": days * item_age,
            "days since anyone touched the item": days * item_pause,
        }
        age_when_found = days * (item_age[own.items] - own.since_first).clip(min=0)
        self.of_entity |= {
            "touches of the entity": active,
            "items of the entity": own.by_entity(),
            "repeat rate of the entity": own.by_entity(is_repeated) / (own.by_entity() + 2),
            "days since the entity touched anything": days * entity_pause,
            "popularity of the entity's items": own.by_entity(counts * popularity[own.items]) / (active + 1),
            "age of items as the entity finds them": own.by_entity(age_when_found) / own.by_entity().clip(min=1),
        }

    def _add_season(self, touches: Touches, cutoff: int) -> None:
        start = cutoff - 364 * DAY  # whole weeks
        then = touches.between(start, min(start + self.plan.horizon, cutoff))
        self.of_item["popularity a year ago"] = _over_the_top(np.bincount(then.items, minlength=len(self.item_exists)))

    def _add_walks(self) -> None:
        """From an entity to its items, to those who have them too, and to their other items."""
        own = self.own
        witnesses = np.sort(
            np.argsort(self.of_entity["days since the entity touched anything"], kind="stable")[:WITNESSES]
        )
        for name, memory in (("recently", 1.0), ("in the long run", 8.0)):
            taste = largest(own.matrix(np.exp(-own.since_last / memory) + 1e-6), HISTORY)
            self.signals[f"goes with own items {name}"] = Signal(taste, _neighbours(taste[witnesses]), FROM_WALK)
        latest, lasting = own.matrix(1 / (1 + own.since_last)), self.signals["goes with own items in the long run"]
        self.signals["goes with the latest items"] = Signal(largest(latest, 3), lasting.right, FROM_OTHER)

    def _add_relation(self, name: str, history: PairHistory) -> None:
        slowly_fading = history.matrix(np.sqrt(history.counts.data) / (0.05 + history.since_last))
        self.signals[f"tied by {name}"] = Signal(slowly_fading, None, FROM_OTHER)
        self.of_pair[f"touches in {name}"] = history.counts
        self.of_item[f"popularity in {name}"] = _over_the_top(history.by_item(history.faded(0.5).data))

    def _add_item_groups(self, column: str, groups: np.ndarray) -> None:
        """An entity's share of touches in each group of items, times how popular an item is."""
        own, name = self.own, f"{self.plan.items}.{column}"
        members = _members(groups)
        taste = own.matrix(np.exp(-own.since_last / 8)) @ members
        shares = csr_array(taste / (taste.sum(1) + 1)[:, None])
        popularity = (self.of_item["popularity recently"] + 1e-3) * self.item_exists
        in_group = np.bincount(groups, popularity)
        popular = largest(csr_array(members.T * popularity / np.sqrt(in_group + 1e-9)[:, None]), NEIGHBOURS)
        self.signals[f"popular in the entity's {name}"] = Signal(largest(shares, 10), popular, FROM_OTHER)
        self.of_item[f"popularity of {name}"] = (in_group / np.bincount(groups, self.item_exists).clip(min=1))[groups]

    def _add_entity_groups(self, column: str, groups: np.ndarray) -> None:
        """What is popular among entities of the same group. One with no history has just this to go by."""
        members = _members(groups)
        popular = largest(csr_array(members.T) @ self.own.matrix(np.exp(-self.own.since_last / 2)), NEIGHBOURS)
        popular = csr_array(popular / (popular.max(1).toarray() + 3)[:, None])
        self.signals[f"popular with the same {self.plan.entity}.{column}"] = Signal(members, popular, FROM_OTHER)


def _neighbours(taste: csr_array) -> csr_array:
    """(items, items): how strongly the holders of one hold another. Busy entities and best-sellers count for less."""
    spread, fame = taste.sum(1) + 1, taste.sum(0) + 1
    towards, onwards = csr_array((taste * fame**-0.5).T), csr_array(taste / spread[:, None] * fame**-0.3)
    found = largest_of_product(towards, onwards, NEIGHBOURS)
    return with_entries(found, found.data * (found.indices != row_of_entries(found)))


def _members(groups: np.ndarray, count: int | None = None) -> csr_array:
    """(rows, groups), with a one where a row belongs."""
    shape = (len(groups), count or groups.max() + 1)
    return csr_array((np.ones(len(groups), np.float32), groups, np.arange(len(groups) + 1)), shape)


def _without(scores: csr_array, seen: csr_array) -> csr_array:
    kept = with_entries(scores, scores.data * (entries_at(seen, scores) == 0)).copy()
    kept.eliminate_zeros()
    return kept


def _over_the_top(popularity: np.ndarray) -> np.ndarray:
    """As a share of what the best-sellers have, which means the same at each cutoff of a growing business."""
    return np.asarray(popularity / (np.sort(popularity)[-20:].mean() + 1e-9))
