"""What it takes to put any scikit-learn estimator in the place of an in-context one."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from relpfn.features.encoding import encode, fit_encodings


class OnDatabase(BaseEstimator):
    """An estimator whose parameters include a database and a learner."""

    role: ClassVar[str]  # the parameter that holds the learner

    def __sklearn_clone__(self) -> Self:
        settings, learner = self.get_params(deep=False), getattr(self, self.role)
        settings[self.role] = None if learner is None else clone(learner)
        return type(self)(**settings)  # shares the database, which nothing changes


class Matrix:
    """Features as any scikit-learn estimator takes them: scaled numbers, with gaps filled unless it allows them."""

    def __init__(self, estimator: Any, frame: pd.DataFrame) -> None:
        by_position = fit_encodings(frame)
        self.columns, self.encodings = list(frame.columns[list(by_position)]), dict(enumerate(by_position.values()))
        self.keeps_gaps = isinstance(estimator, BaseEstimator) and get_tags(estimator).input_tags.allow_nan
        self.deviations = np.nanstd(encode(frame[self.columns], self.encodings), axis=0, dtype=float).clip(min=1e-9)

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        x = encode(frame[self.columns], self.encodings) / self.deviations
        return x if self.keeps_gaps else np.nan_to_num(x)  # zero is a number's median


def shuffled_importances(predict: Callable[[pd.DataFrame], np.ndarray], sample: pd.DataFrame) -> pd.Series:
    """How far the prediction moves, on average, when one column of `sample` is shuffled."""
    order = np.random.default_rng(0).permutation(len(sample))
    variants = [sample.assign(**{name: sample[name].array[order]}) for name in sample]
    predictions = predict(pd.concat([sample, *variants], ignore_index=True)).reshape(len(variants) + 1, -1)
    moved = np.abs(predictions[1:] - predictions[0]).mean(1)
    return pd.Series(moved, sample.columns, name="importance").sort_values(ascending=False)
