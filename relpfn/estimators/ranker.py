"""Which items come next: candidates for each entity, and a classifier of pairs that orders them."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.random import Generator
from pydantic import TypeAdapter
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm

from relpfn.data.database import Database
from relpfn.data.dates import from_ticks
from relpfn.data.durations import Duration, as_duration
from relpfn.data.table import DataError
from relpfn.estimators.explanation import Explanation
from relpfn.estimators.foreign import Matrix, OnDatabase
from relpfn.estimators.model_file import open_model_file, write_model_file
from relpfn.estimators.network import BATCH, Network
from relpfn.features.candidates import Candidates, PairPlan, ProposedPairs
from relpfn.features.flatten import locate
from relpfn.features.labels import past_cutoffs
from relpfn.features.relations import Relation, groupings, main_relation, other_relations

CUTOFFS = 6  # that training looks back on
ENTITIES = 2500  # at each of them, at most
ENOUGH_HITS = 30_000  # past this many, no earlier cutoff is needed
MISSES = 200_000  # about as many pairs without a touch are kept for training
NEWCOMERS = 0.15  # the most that entities with no history make up
BLOCK = 2000  # entities whose candidates are held at once
MAX_K = 1000


class RelationalRanker(OnDatabase):
    """Recommend, for each entity, the `items` that it is likeliest to touch in `events` within `horizon`.

    Args:
        new_only: Recommend only items that the entity has never touched in `events`.
        key, time: The columns of the rows given to `recommend`. `key` defaults to the entity's primary key.
        via: If `events` has several paths to the entity or to the item, the two to take, as in `Events`.
        classifier: Any scikit-learn classifier with probabilities, such as a `PFNClassifier`, to order the candidates.
            By default a small network is trained, since there are about a hundred pairs to score for each entity.
    """

    role = "classifier"
    classifier_: Any
    _fitted_on: Database | None = None

    def __init__(
        self,
        db: Database,
        entity: str,
        items: str,
        events: str,
        horizon: str,
        new_only: bool = False,
        key: str | None = None,
        time: str = "cutoff",
        via: tuple[str | None, str | None] = (None, None),
        classifier: Any = None,
    ) -> None:
        self.db = db
        self.entity = entity
        self.items = items
        self.events = events
        self.horizon = horizon
        self.new_only = new_only
        self.key = key
        self.time = time
        self.via = via
        self.classifier = classifier

    def fit(self, until: Any = None) -> Self:
        """Learn from the windows that had closed by `until`, or by the end of the data. Nothing later is read."""
        db, horizon = self.db, as_duration(self.horizon, "horizon")
        main = self.relation()
        end = db.end_of(self.events)
        if until is not None:
            end = min(end, int(db.ticks(pd.Series([until]), "until")[0]))
        cutoffs = past_cutoffs(db, [self.events], horizon, end)[::-1][:CUTOFFS]
        others = other_relations(db, self.entity, self.items, main, end)
        of_entity, of_items = (groupings(db, name, self.entity, end) for name in (self.entity, self.items))
        self.plan_ = PairPlan(
            self.entity, self.items, horizon.about, main, others, of_entity, of_items, bool(self.new_only)
        )
        self.schema_, self._fitted_on = db.schema, db
        frame, hits, self.offset_ = self._examples(cutoffs, horizon, np.random.default_rng(0))
        if self.classifier is None:
            epoch = len(frame) // BATCH + 3
            steps = min(max(3 * epoch, 800), 10 * epoch, 2500)  # enough to converge, too few to learn by heart
            self.matrix_ = None
            self.classifier_ = Network.trained(frame, hits[:, None], binary_cross_entropy_with_logits, steps, 64, 0.3)
        else:
            self.matrix_ = Matrix(self.classifier, frame)
            self.classifier_ = clone(self.classifier).fit(self.matrix_(frame), hits)
        return self

    def recommend(self, rows: pd.DataFrame, k: int = 10, db: Database | None = None) -> pd.DataFrame:
        """The best `k` items for each of `rows`, in order: its key and cutoff, then `rank` (from 1), `item`, `score`.

        The score is the chance of a touch, if the entity touches anything in the window. `db` may be a newer copy.
        """
        db = self._as_at_fit(db)
        best, table = self._best(rows, k, db, with_features=False), db.tables[self.items]
        listed = rows[[self.key or db.tables[self.entity].primary_key, self.time]].iloc[best["row"]]
        return listed.reset_index(drop=True).assign(
            rank=ranks_within(best["row"].to_numpy()) + 1,
            item=table.df[table.primary_key].array[best["item"].to_numpy()],
            score=expit(best["logit"]),
        )

    def explain(self, rows: pd.DataFrame, k: int = 10, db: Database | None = None) -> Explanation:
        """What raised and lowered the odds of each row that `recommend` gives."""
        network = self._network("explain itself")
        best = self._best(rows, k, self._as_at_fit(db), with_features=True)
        frame = best.reindex(columns=list(network.encodings)).astype(float)
        shares = network.contributions(frame, np.zeros(len(frame), int))
        base = np.full(len(frame), network.average_outputs()[0] + self.offset_)
        return Explanation.of(frame, shares, base, best["logit"].to_numpy(), "log-odds of a touch")

    def save(self, path: str | Path) -> None:
        """Write the fitted ranker as one small file, which holds no row of the database."""
        header, arrays = self._network("be stored without pickling it").export()
        settings = {name: value for name, value in self.get_params(deep=False).items() if name != "db"}
        settings["horizon"] = str(as_duration(self.horizon, "horizon"))
        header |= {"settings": settings, "plan": asdict(self.plan_), "schema": self.schema_, "offset": self.offset_}
        write_model_file(path, type(self).__name__, header, arrays)

    @classmethod
    def load(cls, path: str | Path, db: Database) -> Self:
        with open_model_file(path, cls.__name__) as (header, arrays):
            ranker = cls(db, **header["settings"])
            ranker.plan_, ranker.offset_ = TypeAdapter(PairPlan).validate_python(header["plan"]), header["offset"]
            ranker.classifier_, ranker.matrix_ = Network.restore(header, arrays), None
            ranker.schema_ = header["schema"]
        return ranker

    def relation(self) -> Relation:
        return main_relation(self.db, self.entity, self.items, self.events, self.via)

    def _examples(
        self, cutoffs: np.ndarray, horizon: Duration, rng: Generator
    ) -> tuple[pd.DataFrame, np.ndarray, float]:
        """Candidates at past cutoffs, whether each was touched, and the logit that makes up for misses left out."""
        touches, width = self.plan_.touches(self.db), len(self.db.keys_of(self.items))
        frames, outcomes, kept_share = [], [], None
        for cutoff in tqdm(cutoffs, "cutoffs", leave=False, disable=None):
            window = touches[self.plan_.main].between(cutoff, cutoff + horizon)
            if not len(window.times):
                continue
            candidates = Candidates(self.db, self.plan_, touches, cutoff)
            entities = _learn_from(np.unique(window.entities), candidates.of_entity["touches of the entity"], rng)
            pairs = candidates.pairs(entities)
            hits = np.isin(entities[pairs.asked] * width + pairs.items, window.entities * width + window.items)
            kept_share = kept_share or min(1.0, MISSES / len(cutoffs) / max(1, int(np.sum(~hits))))
            kept = hits | (rng.random(len(hits)) < kept_share)
            frames.append(pairs.features[kept])
            outcomes.append(hits[kept])
            if sum(map(np.sum, outcomes)) > ENOUGH_HITS:
                break
        if not kept_share or len(np.unique(np.concatenate(outcomes))) < 2:
            raise DataError(
                f"There is nothing to learn from: in the last {len(cutoffs)} windows of {horizon}, the entities in "
                f"{self.events!r} touched all or none of the {'new ' * self.new_only}items that existed by then."
            )
        return pd.concat(frames, ignore_index=True), np.concatenate(outcomes), float(np.log(kept_share))

    def _as_at_fit(self, db: Database | None) -> Database:
        check_is_fitted(self, "classifier_")
        db = self.db if db is None else db
        for name in self.schema_.keys() - db.tables.keys():
            raise DataError(f"Table {name!r} was there at fit, and is missing from this database.")
        return db if db is self._fitted_on else db.read_as(self.schema_)

    def _network(self, purpose: str) -> Network:
        check_is_fitted(self, "classifier_")
        if self.matrix_ is not None:
            raise TypeError(f"Only a ranker with the default classifier can {purpose}.")
        return cast(Network, self.classifier_)

    def _best(self, rows: pd.DataFrame, k: int, db: Database, with_features: bool) -> pd.DataFrame:
        """The recommendations in order, each with the position of its `row` and of its `item`, and its `logit`."""
        if not isinstance(k, int | np.integer) or not 1 <= k <= MAX_K:
            raise ValueError(f"k must be a whole number from 1 to {MAX_K}, not {k!r}.")
        entities, cutoffs = locate(db, rows, self.entity, self.key, self.time)
        touches = self.plan_.touches(db)
        if len(rows) and cutoffs.max() > db.end_of(self.events) + self.plan_.horizon:
            latest = from_ticks(cutoffs.max(keepdims=True), db.zoned)[0]
            raise DataError(f"Table {self.events!r} has no row in the {self.horizon} before {latest}. Is it stale?")
        parts = [pd.DataFrame({"row": np.zeros(0, int), "item": np.zeros(0, int), "logit": np.zeros(0)})]
        with tqdm(desc="recommending", total=len(rows), leave=False, disable=len(rows) <= BLOCK or None) as progress:
            for cutoff in np.unique(cutoffs):
                candidates, due = Candidates(db, self.plan_, touches, cutoff), np.flatnonzero(cutoffs == cutoff)
                for block in np.split(due, range(BLOCK, len(due), BLOCK)):
                    pairs = candidates.pairs(entities[block], k)
                    logits = self.logits(pairs)
                    order = np.lexsort((-logits, pairs.asked))
                    best = order[ranks_within(pairs.asked) < k]
                    part = pairs.features.iloc[best] if with_features else pd.DataFrame()
                    parts.append(part.assign(row=block[pairs.asked[best]], item=pairs.items[best], logit=logits[best]))
                    progress.update(len(block))
        return pd.concat(parts).sort_values("row", kind="stable", ignore_index=True)

    def logits(self, pairs: ProposedPairs) -> np.ndarray:
        """The log-odds of a touch, for each candidate."""
        if not len(pairs.items):
            return np.zeros(0)
        if self.matrix_ is None:
            return np.asarray(self.classifier_.outputs(pairs.features)[:, 0] + self.offset_)
        return np.asarray(logit(self.classifier_.predict_proba(self.matrix_(pairs.features))[:, 1]) + self.offset_)


def _learn_from(active: np.ndarray, history: np.ndarray, rng: Generator) -> np.ndarray:
    """A sample of the `active` entities, in which those with no `history` are few."""
    active = rng.permutation(active)
    regulars = active[history[active] > 0][:ENTITIES]
    return np.append(regulars, active[history[active] == 0][: max(20, int(NEWCOMERS * len(regulars)))])


def ranks_within(groups: np.ndarray) -> np.ndarray:
    """Each entry's place within its group, from 0. `groups` is sorted."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)
