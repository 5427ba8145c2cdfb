"""Linked tables and labelled (entity, cutoff) rows in; probabilities, or means and quantiles, out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from relpfn.data.database import Database
from relpfn.estimators.classifier import PFNClassifier, encode_labels
from relpfn.estimators.distilled import LEVELS, DistilledClassifier, DistilledRegressor, logits_of
from relpfn.estimators.explanation import Explanation
from relpfn.estimators.regressor import PFNRegressor, numeric_labels
from relpfn.estimators.relational_base import RelationalEstimator, label_column
from relpfn.features.plan import Primitives


class RelationalClassifier(ClassifierMixin, RelationalEstimator):
    """Yes or no, or one of several classes. The settings are `RelationalEstimator`'s."""

    role, in_context, distilled = "classifier", PFNClassifier, DistilledClassifier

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
        classifier: Any = None,
        links: Mapping[str, str] | None = None,
        columns: Sequence[str] = (),
    ) -> None:
        super().__init__(db, entity, key, time, primitives, depth, target, horizon, links, columns)
        self.classifier = classifier

    @property
    def classifier_(self) -> Any:
        return self.learner_

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.learner_.classes_)

    @available_if(lambda self: hasattr(self._template(), "predict_proba"))
    def predict_proba(self, rows: pd.DataFrame, db: Database | None = None) -> np.ndarray:
        """Class probabilities, one row for each of `rows`. `db` may be a newer copy of the database."""
        return self._in_blocks(rows, db, self._expected)

    def score(self, rows: pd.DataFrame, y: Any = "label", sample_weight: Any = None) -> float:
        """Accuracy."""
        return float(super().score(rows, label_column(rows, y), sample_weight))

    def explain(self, rows: pd.DataFrame, db: Database | None = None, of: Any = None) -> Explanation:
        """What raised and lowered each row's odds of class `of`: the second of two, or else the row's likeliest."""
        frame, network, classes = self.features(rows, db), self._student().network, self.classes_.tolist()
        if of is not None and of not in classes:
            raise ValueError(f"`of` must be one of the classes, {classes}, not {of!r}.")
        logits, sign = logits_of(self._expected(frame)), 1
        if len(classes) == 2:
            output, sign = np.zeros(len(frame), int), -1 if of == classes[0] else 1
            units = f"log-odds of {classes[0] if sign < 0 else classes[1]}"
        else:
            output = logits.argmax(1) if of is None else np.full(len(frame), classes.index(of))
            units = f"logit of {'the likeliest class' if of is None else of}"
        shares, base = network.contributions(frame, output), network.average_outputs()[output]
        prediction = logits[np.arange(len(frame)), output]
        return Explanation.of(frame, sign * shares, sign * base, sign * prediction, units)

    def _fit_labels(self, y: Any) -> pd.Series:
        self._classes, codes = encode_labels(y)
        return pd.Series(pd.Categorical.from_codes(codes, range(len(self._classes))))

    def _as_given(self, labels: pd.Series) -> np.ndarray:
        return np.asarray(self._classes[labels.cat.codes])

    def _expected(self, frame: pd.DataFrame) -> np.ndarray:
        return self._ask("predict_proba", frame)

    def _teach(self, frame: pd.DataFrame) -> DistilledClassifier:
        return DistilledClassifier.taught(frame, self._expected(frame), self.classes_)


class RelationalRegressor(RegressorMixin, RelationalEstimator):
    """How much, or how many: `predict` gives the mean. The settings are `RelationalEstimator`'s."""

    role, in_context, distilled = "regressor", PFNRegressor, DistilledRegressor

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
        regressor: Any = None,
        links: Mapping[str, str] | None = None,
        columns: Sequence[str] = (),
    ) -> None:
        super().__init__(db, entity, key, time, primitives, depth, target, horizon, links, columns)
        self.regressor = regressor

    @property
    def regressor_(self) -> Any:
        return self.learner_

    @available_if(lambda self: hasattr(self._template(), "predict_quantiles"))
    def predict_quantiles(self, rows: pd.DataFrame, levels: ArrayLike, db: Database | None = None) -> np.ndarray:
        """(rows, levels). Level 0.5 has the least absolute error; 0.1 and 0.9 should hold 80% of the labels."""
        return self._in_blocks(rows, db, lambda frame: self._ask("predict_quantiles", frame, levels))

    def score(self, rows: pd.DataFrame, y: Any = "label", sample_weight: Any = None) -> float:
        """R squared."""
        return float(super().score(rows, label_column(rows, y), sample_weight))

    def explain(self, rows: pd.DataFrame, db: Database | None = None) -> Explanation:
        """What raised and lowered each row's mean, in the label's units."""
        frame = self.features(rows, db)
        shares, base = self._student().contributions(frame)
        return Explanation.of(frame, shares, np.full(len(frame), base), self._expected(frame), "mean")

    def _fit_labels(self, y: Any) -> pd.Series:
        return pd.Series(numeric_labels(y))

    def _expected(self, frame: pd.DataFrame) -> np.ndarray:
        return self._ask("predict", frame)

    def _teach(self, frame: pd.DataFrame) -> DistilledRegressor:
        has_quantiles = hasattr(self.learner_, "predict_quantiles")
        quantiles = self._ask("predict_quantiles", frame, LEVELS) if has_quantiles else None
        return DistilledRegressor.taught(frame, self._expected(frame), quantiles)
