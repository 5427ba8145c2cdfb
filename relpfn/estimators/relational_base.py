"""What the relational classifier and regressor share: DFS, and then a learner on the features that it gives."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_consistent_length, get_tags
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from relpfn.data.database import Database
from relpfn.data.table import DataError, DataWarning, require_columns
from relpfn.estimators.base import InContextEstimator
from relpfn.estimators.distilled import Distilled, with_blends
from relpfn.estimators.examples import EXAMPLES, choose_examples
from relpfn.estimators.foreign import Matrix, OnDatabase, shuffled_importances
from relpfn.estimators.model_file import open_model_file, write_model_file
from relpfn.features.flatten import to_frame
from relpfn.features.labels import make_rows
from relpfn.features.plan import Primitives
from relpfn.features.screening import screen
from relpfn.features.synthesizer import FeatureSynthesizer

MAX_ROWS = 50_000  # training rows that get features; the contexts hold fewer
BLOCK = 250_000  # rows predicted at a time
FEW = 20  # rows of a class that thinning leaves


class RelationalEstimator(OnDatabase):
    """Predict for rows that name an entity and a cutoff, from all that the database held before that cutoff.

    Args:
        db, entity, key, time, primitives, depth, target: As in `relpfn.dfs`.
        horizon: How long after its cutoff a label is known, such as "90 days". With it, or with the `window_end`
            column of `make_labels`, an entity's earlier labels become features.
        classifier, regressor: The in-context estimator with other settings, or any scikit-learn estimator.
        links: Further keys in the rows, each with the table that it refers to.
        columns: Further columns of the rows, which hold facts that are known at the cutoff.
    """

    in_context: ClassVar[type[InContextEstimator]]
    distilled: ClassVar[type[Distilled]]

    def __init__(
        self,
        db: Database,
        entity: str,
        key: str | None,
        time: str | None,
        primitives: Primitives,
        depth: int,
        target: str | Sequence[str],
        horizon: str | None,
        links: Mapping[str, str] | None,
        columns: Sequence[str],
    ) -> None:
        self.db = db
        self.entity = entity
        self.key = key
        self.time = time
        self.primitives = primitives
        self.depth = depth
        self.target = target
        self.horizon = horizon
        self.links = links
        self.columns = columns

    def fit(self, rows: pd.DataFrame, y: Any = "label") -> Self:
        """`y` holds the labels, or names their column in `rows`."""
        learner = clone(self._template())
        if isinstance(learner, BaseEstimator) and get_tags(learner).estimator_type not in (self.role, None):
            raise TypeError(f"{self.role}= takes a {self.role}, and a {type(learner).__name__} is none.")
        y = label_column(rows, y)
        labels = self._fit_labels(y).rename(getattr(y, "name", None))
        if "known_at" in rows:  # labels that were made in hindsight must not be seen as soon as their window closes
            rows = rows.drop(columns="known_at").assign(window_end=rows["known_at"])
        synthesizer = self.synthesizer().fit(rows, labels)
        rng = np.random.default_rng(learner.random_state if isinstance(learner, InContextEstimator) else 0)
        used = _thin(rng, labels, MAX_ROWS)
        rows, labels = rows.iloc[used], labels.iloc[used]
        features = screen(synthesizer, rows, labels, rng)
        if not features:
            raise DataError(
                f"No feature of {self.entity!r} varies between the training rows. Are the cutoffs too early?"
            )
        frame = to_frame(features, pd.RangeIndex(len(rows)))
        if isinstance(learner, InContextEstimator):
            learner.fit(frame, self._as_given(labels), synthesizer.locate(rows)[1] if self.time else None)
            self._adopt(synthesizer, learner)
        else:
            matrix = Matrix(learner, frame)
            learner.fit(matrix(frame), self._as_given(labels))
            self._adopt(synthesizer, learner, matrix)
        self.examples_ = choose_examples(synthesizer, rows, rng)
        return self

    def predict(self, rows: pd.DataFrame, db: Database | None = None) -> np.ndarray:
        """One prediction for each of `rows`. `db` may be a newer copy of the database."""
        return self._in_blocks(rows, db, lambda frame: self._ask("predict", frame))

    def features(self, rows: pd.DataFrame, db: Database | None = None) -> pd.DataFrame:
        """The features that the fitted model reads, for these rows."""
        check_is_fitted(self, "learner_")
        return self.synthesizer_.transform(rows, db)[self.columns_read_]

    def feature_importances(self) -> pd.Series:
        """How far the prediction moves, on average, when a feature is shuffled."""
        check_is_fitted(self, "learner_")
        if isinstance(self.learner_, InContextEstimator):
            return self.learner_.feature_importances()
        return shuffled_importances(self._expected, self._example_features(128))

    def distil(self, rows: pd.DataFrame | None = None) -> Self:
        """A copy that gives nearly the same answers from a small network, for when there are millions of rows.

        It learns from this model's answers for its training rows, for some of them at the next cutoff, and for a sample
        of `rows`, which need no labels.
        """
        check_is_fitted(self, "learner_")
        if isinstance(self.learner_, Distilled):
            return self
        fast = copy(self)
        fast._adopt(copy(self.synthesizer_), self._student() if rows is None else self._new_student(rows))
        return fast

    def synthesizer(self) -> FeatureSynthesizer:
        """A synthesizer with this estimator's settings, not yet fitted."""
        settings = self.get_params(deep=False)
        del settings[self.role]
        return FeatureSynthesizer(**settings)

    def save(self, path: str | Path) -> None:
        """Write the fitted model as one file. It holds weights, training features and labels, not the database."""
        check_is_fitted(self, "learner_")
        if self.matrix_ is not None:
            name = type(self.learner_).__name__
            raise TypeError(f"A {name} can only be stored by pickling it. Save `model.distil()` in its place.")
        header, arrays = self.synthesizer_.export()
        learner, learner_arrays = self.learner_.export()
        if self.examples_ is not None:
            stored = self.examples_.to_parquet(index=False, compression="zstd")
            arrays["examples"] = np.frombuffer(stored, np.uint8)
        header |= {"learner": learner, "distilled": isinstance(self.learner_, Distilled)}
        write_model_file(path, type(self).__name__, header, arrays | learner_arrays)

    @classmethod
    def load(cls, path: str | Path, db: Database) -> Self:
        """A saved model, to predict from `db`."""
        with open_model_file(path, cls.__name__) as (header, arrays):
            kind = cls.distilled if header.get("distilled") else cls.in_context
            learner = kind.restore(header if header["format"] == 1 else header["learner"], arrays)
            synthesizer = FeatureSynthesizer.restore(db, header, arrays)
            settings = synthesizer.get_params(deep=False) | {cls.role: None}
            if isinstance(learner, InContextEstimator):
                settings[cls.role] = cls.in_context(**learner.get_params(deep=False))
            model = cls(**{name: settings[name] for name in cls._get_param_names()})
            model._adopt(synthesizer, learner)
            model.examples_ = pd.read_parquet(BytesIO(arrays["examples"].tobytes())) if "examples" in arrays else None
        return model

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = dict(super().get_params(deep))
        if deep and params[self.role] is None:
            params |= {f"{self.role}__{name}": value for name, value in self.in_context().get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """`classifier__n_contexts` and the like also work when the learner was left at its default."""
        is_nested = any(name.startswith(f"{self.role}__") for name in params)
        if is_nested and params.get(self.role, getattr(self, self.role)) is None:
            params[self.role] = self.in_context()
        super().set_params(**params)
        return self

    # What a kind of label has to say for itself.

    def _fit_labels(self, y: Any) -> pd.Series:
        """Check `y`, and give it as numbers, or as a category of class codes."""
        raise NotImplementedError

    def _as_given(self, labels: pd.Series) -> np.ndarray:
        """The way back from `_fit_labels`."""
        return np.asarray(labels)

    def _expected(self, frame: pd.DataFrame) -> np.ndarray:
        """The probabilities or the mean."""
        raise NotImplementedError

    def _teach(self, frame: pd.DataFrame) -> Distilled:
        raise NotImplementedError

    def _template(self) -> Any:
        given = getattr(self, self.role)
        return self.in_context() if given is None else given

    def _adopt(self, synthesizer: FeatureSynthesizer, learner: Any, matrix: Matrix | None = None) -> None:
        self.learner_, self.matrix_ = learner, matrix
        self.columns_read_ = learner.columns_read_ if matrix is None else matrix.columns
        self.synthesizer_ = synthesizer.keep(self.columns_read_)
        self.student_ = learner if isinstance(learner, Distilled) else None

    def _ask(self, method: str, frame: pd.DataFrame, *arguments: Any) -> np.ndarray:
        if not hasattr(self.learner_, method):
            raise AttributeError(f"The {self.role}, a {type(self.learner_).__name__}, has no {method}.")
        x = frame if self.matrix_ is None else self.matrix_(frame)
        return np.asarray(getattr(self.learner_, method)(x, *arguments))

    def _in_blocks(
        self, rows: pd.DataFrame, db: Database | None, answer: Callable[[pd.DataFrame], np.ndarray]
    ) -> np.ndarray:
        if len(rows) <= BLOCK:
            return answer(self.features(rows, db))
        starts = tqdm(range(0, len(rows), BLOCK), "blocks of rows", leave=False, disable=None)
        return np.concatenate([answer(self.features(rows.iloc[start : start + BLOCK], db)) for start in starts])

    def _student(self) -> Any:
        """The network that imitates this model. It is trained when first needed."""
        check_is_fitted(self, "learner_")
        if self.student_ is None:
            self.student_ = self._new_student(None)
        return self.student_

    def _new_student(self, rows: pd.DataFrame | None) -> Distilled:
        frame = self._example_features(EXAMPLES)
        if rows is not None:
            asked = self.features(rows.sample(min(len(rows), EXAMPLES // 2), random_state=0))
            categories = frame.select_dtypes("category").columns
            frame = pd.concat([frame, asked]).astype(dict.fromkeys(categories, "category"))
        return self._teach(with_blends(frame, np.random.default_rng(0)))

    def _example_features(self, count: int) -> pd.DataFrame:
        examples = self.examples_
        if examples is None:  # files of format 1 hold none
            table = self.db.tables[self.entity]
            found = make_rows(self.db, self.entity) if self.time else table.df[[table.primary_key]]
            names = {table.primary_key: self.key or table.primary_key, "cutoff": self.time}
            examples = found.rename(columns=names).sample(frac=1, random_state=0)
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # `fit` has said it all
            return self.features(examples.head(count))


def label_column(rows: pd.DataFrame, y: Any) -> Any:
    if not isinstance(rows, pd.DataFrame):
        raise DataError(f"rows must be a DataFrame, not {type(rows).__name__}.")
    if rows.empty:
        raise DataError("rows is empty, so there are no labels.")
    if isinstance(y, str):
        require_columns(rows, "rows", [y])
        return rows[y]
    check_consistent_length(rows, y)
    return y


def _thin(rng: Generator, labels: pd.Series, size: int) -> np.ndarray:
    """About `size` rows, with classes in their proportions, but at least a few of each."""
    if len(labels) <= size:
        return np.arange(len(labels))
    codes = labels.cat.codes.to_numpy() if labels.dtype == "category" else np.zeros(len(labels), np.int8)
    chosen = []
    for code in range(codes.max() + 1):
        group = np.flatnonzero(codes == code)
        share = max(FEW, len(group) * size // len(labels))
        chosen.append(rng.choice(group, min(share, len(group)), replace=False))
    return np.sort(np.concatenate(chosen))
