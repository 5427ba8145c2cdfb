"""What the classifier and the regressor share. Fitting reads the training rows into contexts; no weight changes."""

import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from relpfn.data.dates import as_times, to_ticks
from relpfn.data.table import DataError, DataWarning, require_columns
from relpfn.estimators.context_columns import sample_rows
from relpfn.estimators.contexts import Context, Region
from relpfn.estimators.leaks import telltale_columns
from relpfn.estimators.reader import Reader
from relpfn.features.encoding import Encoding, encode, fit_encodings
from relpfn.model.backbone import Backbone, choose_device
from relpfn.model.checkpoint import SHIPPED, build, describe, load_model

BLOCK = 32_768  # rows encoded and predicted at a time
LOCAL_DRAW = 4  # the training rows that a set of local contexts shares out, in context sizes


class InContextEstimator(BaseEstimator):
    """Predict for arrays or raw frames, with a pretrained backbone.

    Args:
        checkpoint: A relpfn checkpoint or a loaded backbone. None is the shipped model.
        context_size: The most training rows in one context. A longer training set is cut into regions.
        max_features: The most columns in one context. Wider tables are screened.
        n_contexts: How many contexts are averaged for each row, when the training set does not fit in one.
        device: Where to compute. None is CUDA if there is one, else the CPU.
        random_state: Seeds the choice of rows and columns.
        precision: "auto" takes bfloat16 for long contexts, where the hardware has it. "float32" never does.
    """

    label_kind: ClassVar[str]  # what the backbone must have been trained for: a key of `relpfn.model.heads.HEADS`

    def __init__(
        self,
        checkpoint: str | Path | Backbone | None = None,
        context_size: int = 4096,
        max_features: int = 40,
        n_contexts: int = 3,
        device: str | None = None,
        random_state: int | None = 0,
        precision: Literal["auto", "float32"] = "auto",
    ) -> None:
        self.checkpoint = checkpoint
        self.context_size = context_size
        self.max_features = max_features
        self.n_contexts = n_contexts
        self.device = device
        self.random_state = random_state
        self.precision = precision

    def fit(self, X: Any, y: Any, times: Any = None) -> Self:
        """`times`, one a row, makes recent rows likelier to enter a context."""
        self._check_settings()
        device = choose_device(self.device)
        frame = self._frame(X, reset=True)
        labels = self._fit_labels(y)
        check_consistent_length(frame, labels, times)
        self.model_ = self._backbone(len(labels))
        self.encodings_ = fit_encodings(frame)
        x, rng = encode(frame, self.encodings_), np.random.default_rng(self.random_state)
        self._warn_of_leaks(frame.columns[list(self.encodings_)], x, labels, rng)
        self.contexts_ = list(self._draw_contexts(rng, x, labels, _time_order(times)))
        self._forget_unread_columns()
        self._read_contexts(device)
        return self

    @property
    def columns_read_(self) -> list[Any]:
        """The columns that predictions depend on: names, or positions if `X` had none. A frame needs no others."""
        check_is_fitted(self, "contexts_")
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        return [names[position] for position in self.encodings_]

    def feature_importances(self, rows: int = 128) -> pd.Series:
        """How far the prediction moves, on average, when one column of some training rows is shuffled."""
        check_is_fitted(self, "contexts_")
        rng, sample = np.random.default_rng(self.random_state), self._training_sample(rows)
        usual, moved = self._expected(sample), np.zeros(self.n_features_in_)
        variants = np.tile(sample, (len(self.encodings_), 1, 1))
        for column, variant in enumerate(variants):
            variant[:, column] = rng.permutation(sample[:, column])
        if self.encodings_:
            shuffled = self._expected(np.concatenate(variants)).reshape(len(variants), -1)
            moved[list(self.encodings_)] = np.abs(shuffled - usual.ravel()).mean(1)
        importances = pd.Series(moved, getattr(self, "feature_names_in_", None), name="importance")
        return importances.sort_values(ascending=False)

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The fitted estimator as a header that JSON can hold, and named arrays. `restore` is the way back."""
        check_is_fitted(self, "contexts_")
        arrays = {f"weights/{name}": tensor.numpy() for name, tensor in self.model_.state_dict().items()}
        for index, context in enumerate(self.contexts_):
            for part in ("columns", "x", "y"):
                arrays[f"context{index}/{part}"] = np.ascontiguousarray(getattr(context, part))
        settings = {name: value for name, value in self.get_params().items() if name not in ("checkpoint", "device")}
        header = {
            "parameters": {name: np.asarray(value).item() for name, value in settings.items()},
            "model": describe(self.model_),
            "features": list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else self.n_features_in_,
            "encodings": {str(position): asdict(encoding) for position, encoding in self.encodings_.items()},
            "contexts": [[c.label, c.offset, c.region.bounds, c.on_residuals] for c in self.contexts_],
        }
        return header | self._export_labels(), arrays

    @classmethod
    def restore(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """What `export` gave, or the header and arrays of a fitted model of format 1."""
        header = header if "parameters" in header else _from_format_1(header)
        model = build(**header["model"])
        model.load_state_dict({name: torch.tensor(arrays[f"weights/{name}"]) for name in model.state_dict()})
        self = cls(model, **header["parameters"])
        self.model_ = model
        if isinstance(header["features"], int):
            self.n_features_in_ = header["features"]
        else:
            self.feature_names_in_, self.n_features_in_ = np.array(header["features"], object), len(header["features"])
        self.encodings_ = {int(position): Encoding(**fields) for position, fields in header["encodings"].items()}
        self.contexts_ = []
        for index, (label, offset, bounds, on_residuals) in enumerate(header["contexts"]):
            columns, x, y = (arrays[f"context{index}/{part}"] for part in ("columns", "x", "y"))
            self.contexts_.append(
                Context(label, columns, x, y, offset, Region(tuple(map(tuple, bounds))), on_residuals)
            )
        self._restore_labels(header)
        self._read_contexts(choose_device())
        return self

    # What a kind of label has to say for itself.

    def _fit_labels(self, y: Any) -> np.ndarray:
        """Check and remember what `y` is, and give it as class codes (integers) or as numbers (floats)."""
        raise NotImplementedError

    def _anchors(self, rows: int) -> int:
        """For the shipped network's kernel regressions. It was trained with 128; more are slower, and often better."""
        raise NotImplementedError

    def _draw_contexts(self, rng: Generator, x: np.ndarray, y: np.ndarray, times: Any) -> Iterator[Context]:
        raise NotImplementedError

    def _expected(self, x: np.ndarray) -> np.ndarray:
        """The probabilities or the mean, for encoded rows."""
        raise NotImplementedError

    def _export_labels(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore_labels(self, header: dict[str, Any]) -> None:
        raise NotImplementedError

    def _in_blocks(self, X: Any, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`predict` of the encoded rows of `X`, in bounded memory."""
        check_is_fitted(self, "contexts_")
        frame, encodings = self._columns_read(X), dict(enumerate(self.encodings_.values()))
        starts = range(0, max(1, len(frame)), BLOCK)
        progress = tqdm(starts, "predicting", leave=False, disable=True if len(starts) == 1 else None)
        return np.concatenate([predict(encode(frame.iloc[start : start + BLOCK], encodings)) for start in progress])

    def _fits_one_context(self, x: np.ndarray) -> bool:
        return bool(len(x) <= self.context_size and x.shape[1] <= self.max_features)

    def _draw_sizes(self, available: int, is_local: bool) -> tuple[int, int]:
        """How many training rows a draw takes, and the most that one of its contexts holds."""
        if is_local and available > self.context_size:
            return LOCAL_DRAW * self.context_size, max(2, self.context_size // 2)
        return self.context_size, self.context_size

    def _check_settings(self) -> None:
        for name, least in (("context_size", 2), ("max_features", 1), ("n_contexts", 1)):
            if not isinstance(getattr(self, name), int | np.integer) or getattr(self, name) < least:
                raise ValueError(f"{name} must be a whole number, at least {least}, not {getattr(self, name)!r}.")
        if self.precision not in ("auto", "float32"):
            raise ValueError(f"precision must be 'auto' or 'float32', not {self.precision!r}.")

    def _backbone(self, rows: int) -> Backbone:
        if self.checkpoint is None:
            return _shipped(self.label_kind, self._anchors(rows))
        given = self.checkpoint
        model = deepcopy(given).cpu() if isinstance(given, Backbone) else load_model(given)
        if (kind := model.settings.get("label", "yes_no")) != self.label_kind:
            raise ValueError(f"{type(self).__name__} needs a {self.label_kind} checkpoint, and this is a {kind} one.")
        return model

    def _warn_of_leaks(self, names: pd.Index, x: np.ndarray, labels: np.ndarray, rng: Generator) -> None:
        sample = sample_rows(rng, labels, 4000)
        if len(names) and len(telltale := telltale_columns(x[sample], labels[sample])):
            listed = ", ".join(map(repr, names[telltale[:5]]))
            message = f"Column {listed} alone predicts the label almost perfectly: a likely leak. Was it known in time?"
            warnings.warn(message, DataWarning, stacklevel=3)

    def _forget_unread_columns(self) -> None:
        read = np.unique(np.concatenate([context.columns for context in self.contexts_]))
        self.encodings_ = {
            position: encoding for index, (position, encoding) in enumerate(self.encodings_.items()) if index in read
        }
        self.contexts_ = [replace(c, columns=np.searchsorted(read, c.columns)) for c in self.contexts_]

    def _read_contexts(self, device: torch.device) -> None:
        self._reader = Reader(self.model_, self.contexts_, device, fast=self.precision == "auto")

    def _training_sample(self, rows: int) -> np.ndarray:
        """About `rows` encoded training rows. A column that a row's own context lacks is filled from another's."""
        share = -(-rows // len(self.contexts_))
        filler = np.zeros((share, max(1, len(self.encodings_))), np.float32)
        for context in self.contexts_:
            filler[:, context.columns] = np.resize(context.x, (share, len(context.columns)))
        parts = np.tile(filler, (len(self.contexts_), 1, 1))
        for part, context in zip(parts, self.contexts_, strict=True):
            part[:, context.columns] = np.resize(context.x, (share, len(context.columns)))
        return np.concatenate(parts)

    def _columns_read(self, X: Any) -> pd.DataFrame:
        is_named = isinstance(X, pd.DataFrame) and not isinstance(X.columns, pd.RangeIndex)
        if is_named and hasattr(self, "feature_names_in_"):
            require_columns(X, "X", self.columns_read_)
            read = X[self.columns_read_]
            _refuse_twins(read)
            return read
        return self._frame(X, reset=False).iloc[:, list(self.encodings_)]

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            columns = getattr(X, "columns", None)
            X = np.array(X, object) if isinstance(X, list) else X  # numbers beside text stay numbers
            values = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            X = pd.DataFrame(values, columns=None if columns is None else list(columns), copy=False).infer_objects()
        elif reset and X.empty:
            raise DataError(f"X has {len(X)} rows and {X.shape[1]} columns, so there is nothing to learn from.")
        _refuse_twins(X)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def __getstate__(self) -> dict[str, Any]:
        # Without device memory, so that what was fitted on a GPU loads on a CPU.
        state = {name: value for name, value in super().__getstate__().items() if name != "_reader"}
        return {name: deepcopy(value).cpu() if isinstance(value, Backbone) else value for name, value in state.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "contexts_" in state:
            try:
                device = choose_device(self.device)
            except ValueError:  # it was fitted on another machine
                device = choose_device()
            self._read_contexts(device)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def require_labels(y: Any) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if missing := int(np.sum(pd.isna(np.asarray(y)))):
        raise DataError(f"The label y is missing (NaN) in {missing} rows. Leave those rows out.")


@cache
def _shipped(label_kind: str, anchors: int) -> Backbone:
    """Loading takes a tenth of a small fit, so estimators share one copy, which none of them changes."""
    return load_model(SHIPPED[label_kind], anchors=anchors)


def _refuse_twins(frame: pd.DataFrame) -> None:
    if frame.columns.has_duplicates:
        raise DataError(f"X has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")


def _time_order(times: Any) -> np.ndarray | None:
    """Numbers that rise with `times`, which may be numbers, or dates in any spelling."""
    if times is None:
        return None
    values = pd.Series(times)
    if missing := values.isna().sum():
        raise DataError(f"times is missing in {missing} rows.")
    return values.to_numpy(float) if values.dtype.kind in "iuf" else to_ticks(as_times(values, "times"))


def _from_format_1(header: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held classifiers only, whose contexts each answered for all rows, in float32."""
    contexts = [[label, offset, (), False] for label, offset in header["contexts"]]
    return header | {
        "parameters": header["classifier"] | {"precision": "float32"},
        "contexts": contexts,
        "rivalry": 0.0,
    }
