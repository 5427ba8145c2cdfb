"""Classes in context: a yes/no backbone is asked about each class against the rest."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from pandas.api.extensions import ExtensionArray
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from relpfn.data.table import DataError, DataWarning
from relpfn.estimators.base import InContextEstimator, require_labels
from relpfn.estimators.context_columns import draw_columns
from relpfn.estimators.contexts import Context, Sampler, split_rows

MAX_CLASSES = 50
USE_A_REGRESSOR = "For counts and amounts, use PFNRegressor or RelationalRegressor."


class PFNClassifier(ClassifierMixin, InContextEstimator):
    """Class probabilities for arrays or raw frames, with nothing to tune. The settings are `InContextEstimator`'s."""

    label_kind = "yes_no"

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._in_blocks(X, self._expected)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[likeliest])

    def decision_function(self, X: Any) -> np.ndarray:
        """Logits: of the second class if there are two, else (rows, classes), whose softmax is `predict_proba`."""
        logits = self._in_blocks(X, self._logits)
        return logits[:, 1] if len(self.classes_) == 2 else logits

    def _fit_labels(self, y: Any) -> np.ndarray:
        self.classes_, codes = encode_labels(y)
        self.rivalry_ = _rivalry(np.bincount(codes) / len(codes))
        if _look_like_counts(self.classes_, np.bincount(codes)):
            message = f"The label y looks like a count, and each of its values is taken as a class. {USE_A_REGRESSOR}"
            warnings.warn(message, DataWarning, stacklevel=3)
        return codes

    def _anchors(self, rows: int) -> int:
        return 128 if len(self.classes_) == 2 else 640

    def _draw_contexts(self, rng: Generator, x: np.ndarray, y: np.ndarray, times: Any) -> Iterator[Context]:
        labels = [1] if len(self.classes_) == 2 else list(range(len(self.classes_)))
        # With more classes, each gets fewer draws, which bounds time and memory.
        draws = 1 if self._fits_one_context(x) else max(1, min(self.n_contexts, 5 * self.n_contexts // len(labels)))
        column_sets = draw_columns(rng, x, y, self.max_features, draws, times)
        for label in labels:
            sampler, is_label = Sampler(rng, len(y), times), y == label
            for draw, columns in enumerate(column_sets):
                # A sample of all rows suits a weak signal, and local contexts a sharp one, so the two take turns.
                size, context_size = self._draw_sizes(len(y), is_local=draw % 2 == 1 and len(labels) == 1)
                drawn, offset = sampler.draw_both_classes(size, is_label)
                x_drawn, y_drawn = x[np.ix_(drawn, columns)], is_label[drawn]
                for region, rows in split_rows(rng, x_drawn, y_drawn, context_size):
                    yield Context(label, columns, x_drawn[rows], y_drawn[rows], offset, region)

    def _expected(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(softmax(self._logits(x), axis=1))

    def _logits(self, x: np.ndarray) -> np.ndarray:
        total, asked = np.zeros((2, len(x), len(self.classes_)))
        for context, rows, logits in self._reader.answers(x):
            total[rows, context.label] += logits + context.offset
            asked[rows, context.label] += 1
        logits = total / asked.clip(min=1)  # of two classes, the first is never asked about, and stays at zero
        if len(self.classes_) == 2:
            return logits
        return np.asarray(self.rivalry_ * logits + (1 - self.rivalry_) * log_expit(logits))

    def _export_labels(self) -> dict[str, Any]:
        return {"classes": self.classes_.tolist(), "rivalry": self.rivalry_}

    def _restore_labels(self, header: dict[str, Any]) -> None:
        self.classes_, self.rivalry_ = np.array(header["classes"]), header["rivalry"]


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's position among them."""
    require_labels(y)
    labels = column_or_1d(np.array(y.tolist()) if isinstance(y, pd.Series | ExtensionArray) else y, warn=True)
    if labels.dtype.kind == "f" and np.isfinite(labels).all() and (labels % 1).any():
        raise DataError(f"Unknown label type: the label y is continuous, and names no classes. {USE_A_REGRESSOR}")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) > MAX_CLASSES:
        advice = f" {USE_A_REGRESSOR}" if classes.dtype.kind in "iuf" else ""
        raise DataError(f"The label y has {len(classes)} classes. The limit is {MAX_CLASSES}.{advice}")
    check_classification_targets(labels)
    if len(classes) < 2:
        raise DataError(f"The label y has only one class, {classes.tolist()}. It needs at least two.")
    return classes, codes


def _rivalry(shares: np.ndarray) -> float:
    """How far classes are compared by their odds (1) and not by their probabilities (0).

    Against the rest, each of many classes is rare, and the network leaves it a small chance everywhere. Those chances
    add up, and make the likeliest class look less sure than it is. Odds undo that; with few classes they overdo it.
    """
    effective_classes = 1 / np.sum(shares**2)
    return float(max(0.0, 1 - 3 / effective_classes))


def _look_like_counts(classes: np.ndarray, sizes: np.ndarray) -> bool:
    """Many whole numbers, of which the larger ones thin out into a tail."""
    if classes.dtype.kind not in "iuf" or len(classes) < 8:
        return False
    top_quarter = np.array_split(sizes, 4)[-1]
    return bool(top_quarter.max() < sizes.max() / 5)
