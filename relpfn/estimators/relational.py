"""Linked tables and labelled (entity, cutoff) rows in, probabilities out: DFS and a PFNClassifier in one estimator."""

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
from relpfn.data.table import DataError, require_columns
from relpfn.estimators.classifier import PFNClassifier, encode_labels
from relpfn.estimators.screening import rank_columns
from relpfn.features.encoding import Encoding
from relpfn.features.flatten import to_frame
from relpfn.features.plan import Primitives
from relpfn.features.synthesis import Feature
from relpfn.features.synthesizer import FeatureSynthesizer

MAX_ROWS = 50_000  # training rows that get features; the contexts hold fewer
MAX_COLUMNS = 1500  # features held at once; past it, the less useful half is dropped
BLOCK = 250_000  # rows predicted at a time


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
        y = label_column(rows, y)
        classes, codes = encode_labels(y)
        self.synthesizer_ = self.synthesizer().fit(
            rows, pd.Series(pd.Categorical(codes), name=getattr(y, "name", None))
        )
        cutoffs = self.synthesizer_.locate(rows)[1]
        self.classifier_ = PFNClassifier() if self.classifier is None else clone(self.classifier)
        rng = np.random.default_rng(self.classifier_.random_state)
        used = _thin(rng, codes, MAX_ROWS)
        features = _useful(self.synthesizer_.features(rows.iloc[used]), codes[used], rng)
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

    def synthesizer(self) -> FeatureSynthesizer:
        settings = self.get_params(deep=False)
        del settings["classifier"]
        return FeatureSynthesizer(**settings)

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
        names = list(self.classifier_.feature_names_in_)
        read = {names[position] for position in self.classifier_.encodings_}
        self.synthesizer_.keep(read)
        for start in tqdm(
            range(0, max(1, len(rows)), BLOCK), "features", leave=False, disable=len(rows) <= BLOCK or None
        ):
            block = slice(start, start + BLOCK)
            found = {f.name: f for f in self.synthesizer_.features(rows.iloc[block], db)}
            unread = np.broadcast_to(np.nan, len(rows.index[block]))
            yield to_frame(
                (found[name] if name in read else Feature(name, unread) for name in names), rows.index[block]
            )


def label_column(rows: pd.DataFrame, y: Any) -> Any:
    if isinstance(y, str):
        require_columns(rows, "rows", [y])
        return rows[y]
    check_consistent_length(rows, y)
    return y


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
