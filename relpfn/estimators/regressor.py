"""Numbers in context: a backbone gives each row's quantiles, and the mean comes from them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import column_or_1d

from relpfn.data.columns import to_numbers
from relpfn.data.table import DataError
from relpfn.estimators.base import InContextEstimator, require_labels
from relpfn.estimators.context_columns import draw_columns
from relpfn.estimators.contexts import Context, Sampler, split_rows
from relpfn.estimators.label_ends import Pile, limits_of, piles_of, snap_to_piles
from relpfn.estimators.quantile_levels import interpolation_weights
from relpfn.model.heads import LEVELS

# The probability that each quantile stands for, from halfway to the level below to halfway to the one above.
MASSES = np.diff(np.r_[0, (LEVELS[1:] + LEVELS[:-1]) / 2, 1])
LARGEST = 1e150  # its square still fits float64


class PFNRegressor(RegressorMixin, InContextEstimator):
    """Means and quantiles for arrays or raw frames, with nothing to tune. The settings are `InContextEstimator`'s."""

    label_kind = "number"

    def predict(self, X: Any) -> np.ndarray:
        """The mean. The median, `predict_quantiles(X, [0.5])`, has the smaller absolute error."""
        return self._in_blocks(X, self._expected)

    def predict_quantiles(self, X: Any, levels: ArrayLike) -> np.ndarray:
        """(rows, levels). Levels 0.1 and 0.9 give an interval that should hold 80% of the labels."""
        weights = interpolation_weights(LEVELS, levels)
        quantiles = self._in_blocks(X, lambda x: self._quantiles(x) @ weights.T)
        return snap_to_piles(quantiles.clip(*self.limits_), self.piles_)

    def _fit_labels(self, y: Any) -> np.ndarray:
        labels = numeric_labels(y)
        self.limits_, self.piles_ = limits_of(labels), piles_of(labels)
        return labels

    def _anchors(self, rows: int) -> int:
        return 384 if rows <= self.context_size else 256

    def _draw_contexts(self, rng: Generator, x: np.ndarray, y: np.ndarray, times: Any) -> Iterator[Context]:
        # Every other draw shows the label upside down. The network's errors differ then, and partly cancel.
        draws = min(2, self.n_contexts) if self._fits_one_context(x) else self.n_contexts
        sampler, (size, context_size) = Sampler(rng, len(y), times), self._draw_sizes(len(y), is_local=True)
        for draw, columns in enumerate(draw_columns(rng, x, y, self.max_features, draws, times)):
            sign, drawn = (-1) ** draw, sampler.draw(size)
            on_residuals = sign < 0 and times is None  # a linear guess misleads once the columns have drifted
            x_drawn, y_drawn = x[np.ix_(drawn, columns)], sign * y[drawn]
            for region, rows in split_rows(rng, x_drawn, y_drawn, context_size):
                yield Context(sign, columns, x_drawn[rows], y_drawn[rows], region=region, on_residuals=on_residuals)

    def _expected(self, x: np.ndarray) -> np.ndarray:
        return np.asarray((self._quantiles(x) @ MASSES).clip(*self.limits_))

    def _quantiles(self, x: np.ndarray) -> np.ndarray:
        """(rows, LEVELS): the mean of the contexts' quantiles."""
        total, asked = np.zeros((len(x), len(LEVELS))), np.zeros((len(x), 1))
        for context, rows, scores in self._reader.answers(x):
            total[rows] += np.sort(context.label * context.warp.invert(scores), axis=1).clip(*self.limits_)
            asked[rows] += 1
        return total / asked

    def _export_labels(self) -> dict[str, Any]:
        return {"limits": list(self.limits_), "piles": self.piles_}

    def _restore_labels(self, header: dict[str, Any]) -> None:
        self.limits_ = tuple(header["limits"])
        self.piles_ = [Pile(*pile) for pile in header.get("piles", [])]


def numeric_labels(y: Any) -> np.ndarray:
    """`y` as float64, or an error that says what is wrong with it."""
    require_labels(y)
    values = y if isinstance(y, pd.Series) else pd.Series(column_or_1d(y, warn=True))
    if values.dtype.kind in "Mc":
        raise DataError(
            f"The label y must hold real numbers, not {values.dtype}. For a date, predict the days until it."
        )
    try:
        labels = to_numbers(values, "The label y")
    except DataError as error:
        raise DataError(f"{error}. For classes, use PFNClassifier or RelationalClassifier.") from None
    if unusable := np.sum(~(np.abs(labels) < LARGEST)):
        raise DataError(f"The label y is empty, infinite or too large in {unusable} rows. Leave those rows out.")
    return labels
