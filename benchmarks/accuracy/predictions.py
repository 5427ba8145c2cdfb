"""Each model's scores on a task whose label is a class or a number."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_absolute_error, roc_auc_score, root_mean_squared_error

import relpfn
from benchmarks.accuracy.tasks import Label, Split
from relpfn.features.encoding import encode, fit_encodings

# Sound settings for thousands of rows, the same on every task. LightGBM's own defaults overfit these.
LIGHTGBM: dict[str, Any] = dict(
    n_estimators=300, learning_rate=0.035, num_leaves=20, colsample_bytree=0.5, subsample=0.8, subsample_freq=1
)


def score_relpfn(split: Split, label: Label) -> dict[str, float]:
    is_number = label == "number"
    if split.db is None:
        model: Any = relpfn.PFNRegressor() if is_number else relpfn.PFNClassifier()
    else:
        model = (relpfn.RelationalRegressor if is_number else relpfn.RelationalClassifier)(split.db, **split.settings)
    model.fit(split.train.drop(columns=split.target), split.train[split.target])
    rows, truth = split.test.drop(columns=split.target), split.test[split.target]
    if not is_number:
        return _class_scores(truth, model.predict_proba(rows), model.classes_)
    low, median, high = model.predict_quantiles(rows, [0.1, 0.5, 0.9]).T
    return _number_scores(truth, model.predict(rows), median) | {"coverage": truth.between(low, high).mean()}


def score_lightgbm(split: Split, label: Label) -> dict[str, float]:
    """For a number it is fitted twice: for the mean, and for the median."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    train, test = _features(split)
    encodings = fit_encodings(train)
    x, x_test, y, truth = encode(train, encodings), encode(test, encodings), *_labels(split)
    settings: dict[str, Any] = LIGHTGBM | {
        "verbose": -1,
        "random_state": 0,
        "n_jobs": 0,
    }  # as many threads as OpenMP has
    if label == "number":
        mean, median = (LGBMRegressor(objective=loss, **settings).fit(x, y).predict(x_test) for loss in ("l2", "l1"))
        return _number_scores(truth, np.asarray(mean), np.asarray(median))
    model = LGBMClassifier(**settings).fit(x, y)
    return _class_scores(truth, np.asarray(model.predict_proba(x_test)), model.classes_)


def score_catboost(split: Split, label: Label) -> dict[str, float]:
    """Its defaults, with its own handling of categories."""
    import torch
    from catboost import CatBoostClassifier, CatBoostRegressor

    train, test = _features(split)
    encodings = fit_encodings(train)
    categories = [index for index, encoding in enumerate(encodings.values()) if encoding.kind == "category"]
    x, x_test = (
        pd.DataFrame(encode(rows, encodings)).astype(dict.fromkeys(categories, object)) for rows in (train, test)
    )
    for frame in (x, x_test):
        frame[categories] = frame[categories].map(str)
    y, truth = _labels(split)
    settings = {"verbose": 0, "allow_writing_files": False, "thread_count": torch.get_num_threads()}
    if label == "number":
        mean = CatBoostRegressor(**settings).fit(x, y, cat_features=categories).predict(x_test)
        return _number_scores(truth, mean, mean)
    model = CatBoostClassifier(**settings).fit(x, y, cat_features=categories)
    return _class_scores(truth, model.predict_proba(x_test), model.classes_)


def _features(split: Split) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A peer gets every feature that relpfn could choose from."""
    train, test = (rows.drop(columns=split.target) for rows in (split.train, split.test))
    if split.db is None:
        return train, test
    synthesizer = relpfn.FeatureSynthesizer(split.db, **split.settings, target=split.target).fit(train)
    return synthesizer.transform(train), synthesizer.transform(test)


def _labels(split: Split) -> tuple[np.ndarray, pd.Series]:
    return np.array(split.train[split.target].tolist()), split.test[split.target]


def _class_scores(truth: pd.Series, chances: np.ndarray, classes: np.ndarray) -> dict[str, float]:
    labels = np.array(truth.tolist())
    scores = {"log_loss": log_loss(labels, chances, labels=classes)}
    if len(classes) == 2:
        return scores | {"auc": roc_auc_score(labels, chances[:, 1])}
    return scores | {"accuracy": np.mean(classes[chances.argmax(1)] == labels)}


def _number_scores(truth: pd.Series, mean: np.ndarray, median: np.ndarray) -> dict[str, float]:
    return {"rmse": root_mean_squared_error(truth, mean), "mae": mean_absolute_error(truth, median)}
