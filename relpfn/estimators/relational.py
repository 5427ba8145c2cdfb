"""Linked tables and labelled (entity, cutoff) rows in, probabilities out: DFS and a PFNClassifier in one estimator."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from relpfn.data.database import Database
from relpfn.data.dates import NEVER, as_duration, from_ticks
from relpfn.data.table import DataError, DataWarning, Table, require_columns
from relpfn.encoding import Encoding
from relpfn.estimators.classifier import PFNClassifier, encode_labels
from relpfn.estimators.contexts import rank_columns
from relpfn.features.flatten import locate, to_frame
from relpfn.features.history import take
from relpfn.features.plan import Primitives, make_plan
from relpfn.features.synthesis import Feature, Synthesis

MAX_ROWS = 50_000  # training rows that get features; the contexts hold fewer
MAX_COLUMNS = 1500  # features held at once; past it, the less useful half is dropped
BLOCK = 250_000  # rows predicted at a time
EARLIER = "earlier_labels"


class RelationalClassifier(ClassifierMixin, BaseEstimator):
    """Predict for rows that name an entity and a cutoff, from all that the database held before that cutoff.

    Args:
        db, entity, key, time, primitives, depth, target: As in `relpfn.dfs`.
        horizon: How long after its cutoff a label is known, such as "90 days". With it, or with the `window_end`
            column of `make_labels`, an entity's earlier labels become features.
        classifier: A `PFNClassifier` with other settings than the defaults.
    """

    def __init__(
        self,
        db: Database,
        entity: str,
        key: str | None = None,
        time: str | None = None,
        primitives: Primitives = "rich",
        depth: int = 2,
        target: str | Sequence[str] = (),
        horizon: str | None = None,
        classifier: PFNClassifier | None = None,
    ) -> None:
        self.db = db
        self.entity = entity
        self.key = key
        self.time = time
        self.primitives = primitives
        self.depth = depth
        self.target = target
        self.horizon = horizon
        self.classifier = classifier

    def fit(self, rows: pd.DataFrame, y: Any = "label") -> Self:
        """`y` holds the labels, or names their column in `rows`."""
        positions, cutoffs = locate(self.db, rows, self.entity, self.key, self.time)
        y = label_column(rows, y)
        classes, codes = encode_labels(y)
        self._check_existence(self.db, positions, cutoffs)
        self.schema_ = {name: table.schema for name, table in self.db.tables.items()}
        self.labels_ = self._earlier_labels(rows, positions, cutoffs, codes)
        db = self.with_labels(self.db)
        hidden = self._answer_columns(positions, codes, getattr(y, "name", None))
        self.plan_ = make_plan(db, self.entity, int(cutoffs.max()), self.primitives, self.depth, hidden)

        self.classifier_ = PFNClassifier() if self.classifier is None else clone(self.classifier)
        rng = np.random.default_rng(self.classifier_.random_state)
        used = _thin(rng, codes, MAX_ROWS)
        features = _useful(Synthesis(db, self.plan_).features(positions[used], cutoffs[used]), codes[used], rng)
        if not features:
            raise DataError(
                f"No feature of {self.entity!r} varies between the training rows. Are the cutoffs too early?"
            )
        self.classifier_.fit(
            to_frame(features, pd.RangeIndex(len(used))), classes[codes[used]], cutoffs[used] if self.time else None
        )
        self.classes_ = classes
        return self

    def predict_proba(self, rows: pd.DataFrame, db: Database | None = None) -> np.ndarray:
        """Class probabilities, one row for each of `rows`. `db` may be a newer copy of the database."""
        blocks = [self.classifier_.predict_proba(frame) for frame in self._frames(rows, db)]
        return np.concatenate(blocks)

    def predict(self, rows: pd.DataFrame, db: Database | None = None) -> np.ndarray:
        likeliest = self.predict_proba(rows, db).argmax(1)
        return np.asarray(self.classes_[likeliest])

    def features(self, rows: pd.DataFrame, db: Database | None = None) -> pd.DataFrame:
        """The features that the fitted model reads, for these rows."""
        frame = pd.concat(self._frames(rows, db))
        return frame[[self.classifier_.feature_names_in_[position] for position in self.classifier_.encodings_]]

    def feature_importances(self) -> pd.Series:
        """How far the probabilities move, on average, when a feature is shuffled."""
        check_is_fitted(self, "classes_")
        return self.classifier_.feature_importances()

    def known_at(self, rows: pd.DataFrame, cutoffs: np.ndarray) -> np.ndarray | None:
        """When each row's label is known, if that has been stated."""
        stated = []
        if self.time is not None and self.horizon is not None:
            stated.append(cutoffs + as_duration(self.horizon, "horizon"))
        if self.time is not None and "window_end" in rows:
            stated.append(self.db.ticks(rows["window_end"], "rows.window_end"))
            if (stated[-1] <= cutoffs).any():
                raise DataError(
                    f"rows.window_end must come after rows.{self.time}: a label is about the time after its cutoff."
                )
        return np.max(stated, axis=0) if stated else None

    def save(self, path: str | Path) -> None:
        """Write the fitted model as one file. It holds weights, training features and labels, not the database."""
        from relpfn.estimators.model_file import save_relational

        check_is_fitted(self, "classes_")
        save_relational(self, path)

    @classmethod
    def load(cls, path: str | Path, db: Database) -> "RelationalClassifier":
        from relpfn.estimators.model_file import load_relational

        return load_relational(path, db)

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))  # shares the database, which nothing changes

    def _frames(self, rows: pd.DataFrame, db: Database | None) -> Iterator[pd.DataFrame]:
        check_is_fitted(self, "classes_")
        db = self.with_labels(self._as_at_fit(self.db if db is None else db))
        positions, cutoffs = locate(db, rows, self.entity, self.key, self.time)
        self._check_existence(db, positions, cutoffs)
        synthesis, names = Synthesis(db, self.plan_), list(self.classifier_.feature_names_in_)
        read = {names[position] for position in self.classifier_.encodings_}
        for start in tqdm(
            range(0, max(1, len(rows)), BLOCK), "features", leave=False, disable=len(rows) <= BLOCK or None
        ):
            block = slice(start, start + BLOCK)
            found = {f.name: f for f in synthesis.features(positions[block], cutoffs[block]) if f.name in read}
            unread = np.broadcast_to(np.nan, len(positions[block]))
            yield to_frame(
                (found[name] if name in read else Feature(name, unread) for name in names), rows.index[block]
            )

    def _as_at_fit(self, db: Database) -> Database:
        """`db` with the keys and time columns of the fit, whatever has been inferred for it since."""
        if {name: table.schema for name, table in db.tables.items()} == self.schema_ and list(db.tables) == list(
            self.schema_
        ):
            return db
        for name in self.schema_.keys() - db.tables.keys():
            raise DataError(f"Table {name!r} was there at fit, and is missing from this database.")
        return Database({name: db.tables[name].df for name in self.schema_}, self.schema_)

    def _earlier_labels(
        self, rows: pd.DataFrame, positions: np.ndarray, cutoffs: np.ndarray, codes: np.ndarray
    ) -> pd.DataFrame | None:
        known = self.known_at(rows, cutoffs)
        if known is None or self.primitives == "paper":
            return None
        found = positions >= 0
        keys = self.db.keys_of(self.entity)[positions[found]]
        # A window is open up to its end, so its label is visible from that very moment.
        return pd.DataFrame({"key": keys, "known": known[found] - 1, "label": codes[found]})

    def with_labels(self, db: Database) -> Database:
        """`db` with the training labels as one more table, if they are features."""
        if self.labels_ is None:
            return db
        df = self.labels_.assign(known=from_ticks(self.labels_["known"].to_numpy(), db.zoned))
        name = EARLIER + "_" * sum(table.startswith(EARLIER) for table in self.schema_)
        several = ["label"] if df["label"].max() > 1 else []
        return db.with_child(name, Table(df, None, {"key": self.entity}, "known", categorical=several))

    def _answer_columns(self, positions: np.ndarray, codes: np.ndarray, label_name: object) -> list[str]:
        """Columns of the entity table that are the label: stated, named like it, or equal to it up to spelling."""
        table, found = self.db.tables[self.entity], positions >= 0
        hidden = [self.target] if isinstance(self.target, str) else list(self.target)
        require_columns(table.df, self.entity, hidden)
        for column in (column for column in table.attributes if column not in hidden):
            if column == label_name:
                hidden.append(column)
            elif _same_partition(table.df[column].iloc[positions[found]], codes[found]):
                hidden.append(column)
                message = f"{self.entity}.{column} is the label under another name, a leak. No feature reads it."
                warnings.warn(message, DataWarning, stacklevel=3)
        return hidden

    def _check_existence(self, db: Database, positions: np.ndarray, cutoffs: np.ndarray) -> None:
        absent = take(db.times_of(self.entity), positions, NEVER) >= cutoffs
        if absent.any():
            warnings.warn(
                f"{absent.sum()} of {len(absent)} rows name an entity that is not in {self.entity!r} before their "
                "cutoff, so they have no features. For a row that has just arrived, put the cutoff a second later.",
                DataWarning,
                stacklevel=3,
            )


def label_column(rows: pd.DataFrame, y: Any) -> Any:
    if isinstance(y, str):
        require_columns(rows, "rows", [y])
        return rows[y]
    check_consistent_length(rows, y)
    return y


def _same_partition(values: pd.Series, codes: np.ndarray) -> bool:
    levels = pd.factorize(values.astype(str) if values.dtype == object else values, use_na_sentinel=False)[0]
    return bool((levels == pd.factorize(codes)[0]).all())


def _thin(rng: np.random.Generator, codes: np.ndarray, size: int) -> np.ndarray:
    """About `size` rows in their classes' proportions, but at least a few of each class."""
    if len(codes) <= size:
        return np.arange(len(codes))
    groups = [rng.permutation(np.flatnonzero(codes == label)) for label in range(codes.max() + 1)]
    return np.sort(np.concatenate([group[: max(20, len(group) * size // len(codes))] for group in groups]))


def _useful(features: Iterable[Feature], codes: np.ndarray, rng: np.random.Generator) -> list[Feature]:
    """Features that vary, each once, and never more than MAX_COLUMNS of them."""
    kept: dict[int, Feature] = {}
    for feature in features:
        missing = np.isnan(feature.values)
        if not missing.all() and (feature.values != feature.values[0]).any():
            kept.setdefault(hash((feature.values.tobytes(), feature.labels is None)), feature)
        if len(kept) > MAX_COLUMNS:
            x = np.column_stack([Encoding.of_numbers(f.values).scaled(f.values) for f in kept.values()])
            keys = list(kept)
            kept = {keys[index]: kept[keys[index]] for index in np.sort(rank_columns(rng, x, codes, MAX_COLUMNS // 2))}
    return list(kept.values())
