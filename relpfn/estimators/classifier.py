"""A scikit-learn classifier around a pretrained backbone. Fitting reads the training rows; no weight changes."""

import warnings
from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from pandas.api.extensions import ExtensionArray
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm.auto import tqdm

from relpfn.data.table import DataError, DataWarning, require_columns
from relpfn.estimators.contexts import Context, draw_columns, draw_rows, sample_classes
from relpfn.estimators.leaks import telltale_columns
from relpfn.features.encoding import encode, fit_encodings
from relpfn.model.backbone import Backbone, best_device
from relpfn.model.checkpoint import load_model

MAX_CLASSES = 50
CHUNK = 1024  # query rows at a time
LANES = 64  # chunks are padded to a multiple of this, so that a row's sums round alike in any batch


class PFNClassifier(ClassifierMixin, BaseEstimator):
    """Classify arrays or raw frames in context.

    Args:
        checkpoint: A relpfn checkpoint or a loaded backbone. None is the shipped model.
        context_size: The most training rows in one context.
        max_features: The most columns in one context. Wider tables are screened.
        n_contexts: How many contexts are averaged when the training set does not fit in one.
        device: Where to compute. None is CUDA if there is one, else the CPU.
        random_state: Seeds the choice of rows and columns.
    """

    def __init__(
        self,
        checkpoint: str | Path | Backbone | None = None,
        context_size: int = 4096,
        max_features: int = 64,
        n_contexts: int = 4,
        device: str | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.checkpoint = checkpoint
        self.context_size = context_size
        self.max_features = max_features
        self.n_contexts = n_contexts
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, times: Any = None) -> Self:
        """`times`, one a row, makes recent rows likelier to enter a context."""
        for name, least in (("context_size", 2), ("max_features", 1), ("n_contexts", 1)):
            if not isinstance(getattr(self, name), int | np.integer) or getattr(self, name) < least:
                raise ValueError(f"{name} must be a whole number, at least {least}, not {getattr(self, name)!r}.")
        frame = self._frame(X, reset=True)
        self.classes_, codes = encode_labels(y)
        check_consistent_length(frame, codes, times)
        self.encodings_ = fit_encodings(frame)
        x, rng = encode(frame, self.encodings_), np.random.default_rng(self.random_state)

        sample = sample_classes(rng, codes, 4000)
        if self.encodings_ and len(telltale := telltale_columns(x[sample], codes[sample])):
            names = ", ".join(repr(frame.columns[list(self.encodings_)[index]]) for index in telltale[:5])
            message = f"Column {names} alone predicts the label almost perfectly: a likely leak. Was it known in time?"
            warnings.warn(message, DataWarning, stacklevel=2)

        fits = len(x) <= self.context_size and x.shape[1] <= self.max_features
        count = 1 if fits else max(1, min(self.n_contexts, 5 * self.n_contexts // len(self.classes_)))  # bounds memory
        column_sets = draw_columns(rng, x, codes, self.max_features, count)
        self.contexts_ = []
        for label in range(len(self.classes_) == 2, len(self.classes_)):
            row_sets = draw_rows(rng, codes == label, self.context_size, count, times)
            for columns, (rows, offset) in zip(column_sets, row_sets, strict=True):
                self.contexts_.append(Context(label, columns, x[np.ix_(rows, columns)], codes[rows] == label, offset))
        self._forget_unread_columns()
        given = self.checkpoint
        self.model_ = (
            deepcopy(given).cpu() if isinstance(given, Backbone) else load_model(given) if given else _shipped()
        )
        self.read_contexts()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "contexts_")
        frame = self._frame(X, reset=False)
        probabilities = np.empty((len(frame), len(self.classes_)))
        block = 16 * CHUNK
        for start in tqdm(range(0, len(frame), block), "predicting", leave=False, disable=len(frame) <= block or None):
            probabilities[start : start + block] = self._probabilities(
                encode(frame.iloc[start : start + block], self.encodings_)
            )
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[likeliest])

    def feature_importances(self, rows: int = 128) -> pd.Series:
        """How far the probabilities move, on average, when one column of some training rows is shuffled."""
        check_is_fitted(self, "contexts_")
        rng = np.random.default_rng(self.random_state)
        moved = np.zeros(self.n_features_in_)
        positions = np.array(list(self.encodings_) or [0])
        for context, memory in zip(self.contexts_, self._memories, strict=True):
            sample, width = context.x[-rows:], len(context.columns)
            variants = np.tile(sample, (width + 1, 1, 1))
            for column in range(width):
                variants[column, :, column] = rng.permutation(sample[:, column])
            chance = expit(self._logits(memory, variants.reshape(-1, width)) + context.offset).reshape(width + 1, -1)
            moved[positions[context.columns]] += np.abs(chance[:-1] - chance[-1]).mean(1) / len(self.contexts_)
        return pd.Series(moved, getattr(self, "feature_names_in_", None), name="importance").sort_values(
            ascending=False
        )

    @torch.no_grad()
    def read_contexts(self) -> None:
        """Encode each context once, for all later predictions."""
        wanted = torch.device(self.device) if self.device else best_device()
        if wanted.type != "cpu" and (wanted.type != "cuda" or torch.cuda.is_available()):
            self.model_ = deepcopy(self.model_).to(wanted)
        self.model_.eval()
        self._memories = [self.model_.encode(self._tensor(c.x), self._tensor(c.y)) for c in self.contexts_]

    def _forget_unread_columns(self) -> None:
        read = np.unique(np.concatenate([context.columns for context in self.contexts_]))
        self.encodings_ = {item[0]: item[1] for index, item in enumerate(self.encodings_.items()) if index in read}
        self.contexts_ = [
            replace(context, columns=np.searchsorted(read, context.columns)) for context in self.contexts_
        ]

    def _probabilities(self, x: np.ndarray) -> np.ndarray:
        logits = np.zeros((len(x), len(self.classes_)))
        for context, memory in zip(self.contexts_, self._memories, strict=True):
            logits[:, context.label] += self._logits(memory, x[:, context.columns]) + context.offset
        logits /= sum(context.label == 1 for context in self.contexts_)
        return np.asarray(softmax(logits if len(self.classes_) == 2 else log_expit(logits), axis=1))

    @torch.no_grad()
    def _logits(self, memory: Any, x: np.ndarray) -> np.ndarray:
        padded = self._tensor(np.pad(x, ((0, -len(x) % LANES), (0, 0))))
        logits = torch.cat([self.model_.decode(memory, chunk)[0] for chunk in padded.split(CHUNK, 1)])
        return logits[: len(x)].double().cpu().numpy()

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=next(self.model_.parameters()).device)[None]

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            columns = getattr(X, "columns", None)
            X = np.array(X, object) if isinstance(X, list) else X  # numbers beside text stay numbers
            values = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            X = pd.DataFrame(values, columns=None if columns is None else list(columns), copy=False).infer_objects()
        elif reset and X.empty:
            raise DataError(f"X has {len(X)} rows and {X.shape[1]} columns, so there is nothing to learn from.")
        if not reset and hasattr(self, "feature_names_in_") and not isinstance(X.columns, pd.RangeIndex):
            require_columns(X, "X", list(self.feature_names_in_))
            X = X[list(self.feature_names_in_)]
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def __getstate__(self) -> dict[str, Any]:
        # Without device memory, so that what was fitted on a GPU loads on a CPU.
        state = {name: value for name, value in super().__getstate__().items() if name != "_memories"}
        return {name: deepcopy(value).cpu() if isinstance(value, Backbone) else value for name, value in state.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "contexts_" in state:
            self.read_contexts()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@cache
def _shipped() -> Backbone:
    """Loading takes a tenth of a small fit, so estimators share one copy, which none of them changes."""
    return load_model()


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's position among them."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    if missing := int(np.sum(pd.isna(np.asarray(y)))):
        raise DataError(f"The label y is missing (NaN) in {missing} rows. Leave those rows out.")
    labels = column_or_1d(np.array(y.tolist()) if isinstance(y, pd.Series | ExtensionArray) else y, warn=True)
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise DataError(f"The label y has only one class, {classes.tolist()}. It needs at least two.")
    if len(classes) > MAX_CLASSES:
        raise DataError(f"The label y has {len(classes)} classes. The limit is {MAX_CLASSES}.")
    return classes, codes
