"""How well would a model have done? Replay the past: fit on labels known by a date, and predict from that date on."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier
from tqdm import tqdm

from relpfn.data.dates import DAY, from_ticks
from relpfn.data.durations import as_duration
from relpfn.data.table import DataError, DataWarning
from relpfn.estimators.backtest_results import Backtest, ClassBacktest, NumberBacktest, RankingBacktest, YesNoBacktest
from relpfn.estimators.classifier import encode_labels
from relpfn.estimators.ranker import RelationalRanker, ranks_within
from relpfn.estimators.regressor import numeric_labels
from relpfn.estimators.relational import RelationalClassifier, RelationalRegressor
from relpfn.estimators.relational_base import MAX_ROWS, label_column
from relpfn.features.candidates import Candidates
from relpfn.features.encoding import encode, fit_encodings
from relpfn.features.flatten import locate
from relpfn.features.labels import past_cutoffs

PERIODS_IN_ALL = 20  # when there are many cutoffs, a period is this part of them
MAX_RANKED = 5000  # entities tested in a period of a ranking


def backtest(
    model: RelationalClassifier | RelationalRegressor | RelationalRanker,
    rows: pd.DataFrame | None = None,
    y: Any = "label",
    periods: int = 3,
    k: int | None = None,
    sample: int | None = None,
) -> Backtest:
    """Test a copy of `model` on the last `periods` stretches of cutoffs, each time fitted on labels known by then.

    The baseline is, for yes or no, a decision tree of eight leaves on the same features; for numbers and many
    classes, the entity's last known label; for a ranking, its own history and the best-sellers.

    Args:
        rows, y: The labels. A ranker needs none, but `rows` may say which entities and cutoffs to test.
        k: How many rows of a period are its top (by default a tenth), or how many items are recommended (10).
        sample: Test on at most this many rows a period.
    """
    for name, count in (("periods", periods), ("k", k), ("sample", sample)):
        if count is not None and not (isinstance(count, int | np.integer) and count >= 1):
            raise DataError(f"{name} must be a whole number, at least 1, not {count!r}.")
    if isinstance(model, RelationalRanker):
        return _backtest_ranker(model, rows, periods, k or 10, sample or MAX_RANKED)
    y = label_column(rows, y)
    assert rows is not None
    synthesizer = model.synthesizer()
    cutoffs = synthesizer.locate(rows)[1]
    known = synthesizer.known_at(rows, cutoffs)
    if known is None:
        raise DataError("A backtest must know when each label became known. Give the model a time and a horizon.")
    is_number = isinstance(model, RelationalRegressor)
    classes, codes = (None, numeric_labels(y)) if is_number else encode_labels(y)
    labels = pd.Series(codes if classes is None else classes[codes], name=getattr(y, "name", None))
    is_yes_no = classes is not None and len(classes) == 2
    last = None if is_yes_no else _last_labels(model, rows, codes, cutoffs, known)

    parts = []
    for start, stop in tqdm(_periods(model, cutoffs, periods), "periods", leave=False, disable=None):
        train, test = known <= start, _some(np.flatnonzero((cutoffs >= start) & (cutoffs < stop)), sample)
        if labels[train].nunique() < 2:
            continue
        fitted = clone(model).fit(rows[train], labels[train])
        if last is None:
            columns = _yes_no_columns(fitted, rows, codes, train, test)
        elif classes is None:
            columns = _number_columns(fitted, rows, codes, train, test, last)
        else:
            columns = _class_columns(fitted, rows, codes, train, test, last, classes)
        parts.append(rows.iloc[test].assign(period=from_ticks(np.array([start]), model.db.zoned)[0], **columns))
    if not parts:
        raise DataError("No cutoff comes after labels of two kinds were known. Label more cutoffs, further apart.")
    return (YesNoBacktest if is_yes_no else NumberBacktest if is_number else ClassBacktest)(pd.concat(parts), k)


def _periods(model: Any, cutoffs: np.ndarray, count: int) -> list[tuple[int, int]]:
    """Where each of the last `count` periods starts and stops, oldest first."""
    moments = np.unique(cutoffs)
    if model.db.times:
        beyond = moments > model.db.end_of() + DAY
        if beyond.any() and not beyond.all():
            message = f"{beyond.sum()} cutoffs lie after the end of the data. They are not tested."
            warnings.warn(message, DataWarning, stacklevel=3)
            moments = moments[~beyond]
    length = max(1, len(moments) // PERIODS_IN_ALL)
    firsts = [first for first in range(len(moments) - count * length, len(moments), length) if first >= 0]
    return [(moments[first], moments[first + length - 1] + 1) for first in firsts]


def _some(positions: np.ndarray, count: int | None) -> np.ndarray:
    if count is None or len(positions) <= count:
        return positions
    return np.sort(np.random.default_rng(0).choice(positions, count, replace=False))


def _last_labels(
    model: Any, rows: pd.DataFrame, labels: np.ndarray, cutoffs: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """For each row, the latest label of its entity, or pair, that was known at its cutoff; NaN if there is none."""
    keys = [model.key or model.db.tables[model.entity].primary_key, *(model.links or ())]
    who = rows.groupby(keys, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    asked = pd.DataFrame({"who": who, "at": cutoffs}).sort_values("at")
    told = pd.DataFrame({"who": who, "at": known, "last": labels.astype(float)}).sort_values("at", kind="stable")
    return np.asarray(pd.merge_asof(asked, told, on="at", by="who")["last"].set_axis(asked.index).sort_index())


def _yes_no_columns(
    fitted: RelationalClassifier, rows: pd.DataFrame, codes: np.ndarray, train: np.ndarray, test: np.ndarray
) -> dict[str, np.ndarray]:
    taught = _some(np.flatnonzero(train), MAX_ROWS)
    past, present = fitted.features(rows.iloc[taught]), fitted.features(rows.iloc[test])
    encodings = fit_encodings(past)
    tree = DecisionTreeClassifier(max_leaf_nodes=8, min_samples_leaf=0.01, random_state=0)
    chances = tree.fit(encode(past, encodings), codes[taught]).predict_proba(encode(present, encodings))
    return {
        "label": codes[test],
        "relpfn": fitted.predict_proba(rows.iloc[test])[:, 1],
        "baseline": (chances @ tree.classes_).clip(1e-3, 1 - 1e-3),
    }


def _number_columns(
    fitted: RelationalRegressor,
    rows: pd.DataFrame,
    labels: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    last: np.ndarray,
) -> dict[str, np.ndarray]:
    columns = {"label": labels[test], "relpfn": fitted.predict(rows.iloc[test])}
    if hasattr(fitted, "predict_quantiles"):
        quantiles = fitted.predict_quantiles(rows.iloc[test], [0.1, 0.5, 0.9])
        columns["low"], columns["median"], columns["high"] = quantiles.T
    usual_first = np.median(labels[train & np.isnan(last)])
    return columns | {"baseline": np.where(np.isnan(last[test]), usual_first, last[test])}


def _class_columns(
    fitted: RelationalClassifier,
    rows: pd.DataFrame,
    codes: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    last: np.ndarray,
    classes: np.ndarray,
) -> dict[str, np.ndarray]:
    ours = np.zeros((len(test), len(classes)))  # a class may not have been seen by then
    ours[:, np.searchsorted(classes, fitted.classes_)] = fitted.predict_proba(rows.iloc[test])
    before = np.nan_to_num(last, nan=len(classes)).astype(int)
    followed = np.full((len(classes) + 1, len(classes)), 0.5)  # how often each class followed each, or none
    np.add.at(followed, (before[train], codes[train]), 1)
    simple = (followed / followed.sum(1, keepdims=True))[before[test]]
    columns = {"label": classes[codes[test]]}
    for name, chances in (("relpfn", ours), ("baseline", simple)):
        columns |= {name: classes[chances.argmax(1)], f"{name} chance": chances[np.arange(len(test)), codes[test]]}
    return columns


def _backtest_ranker(model: RelationalRanker, rows: pd.DataFrame | None, periods: int, k: int, sample: int) -> Backtest:
    db, horizon = model.db, as_duration(model.horizon, "horizon")
    end = db.end_of(model.relation().table)
    if rows is None:
        moments = past_cutoffs(db, [model.events], horizon, end)
    else:
        entities, cutoffs = locate(db, rows, model.entity, model.key, model.time)
        moments = np.unique(cutoffs[cutoffs + horizon <= end])
    moments = moments[moments - horizon > db.times[model.events].min()]  # or there is nothing to learn from
    parts = []
    for cutoff in tqdm(moments[-periods:], "periods", leave=False, disable=None):
        fitted = clone(model).fit(until=from_ticks(np.array([cutoff]), db.zoned)[0])
        parts.append(_ranking_period(fitted, cutoff, None if rows is None else entities[cutoffs == cutoff], k, sample))
    if not sum(map(len, parts)):
        raise DataError(f"Table {model.events!r} holds no whole window of {horizon} after one to learn from.")
    return RankingBacktest(pd.concat(parts, ignore_index=True), k)


def _ranking_period(
    fitted: RelationalRanker, cutoff: int, among: np.ndarray | None, k: int, sample: int
) -> pd.DataFrame:
    """Those are tested who had a history, or are `among` the entities asked for, and touched an item in the window."""
    db, plan = fitted.db, fitted.plan_
    touches, width = plan.touches(db), len(db.keys_of(plan.items))
    candidates = Candidates(db, plan, touches, cutoff)
    window = touches[plan.main].between(cutoff, cutoff + as_duration(fitted.horizon, "horizon"))
    touched = np.unique(window.entities * width + window.items)
    if plan.new_only:
        touched = np.setdiff1d(touched, candidates.own.entities * width + candidates.own.items)
    active, counts = np.unique(touched // width, return_counts=True)
    tested = _some(np.flatnonzero(np.isin(active, candidates.own.entities if among is None else among)), sample)
    entities, counts = active[tested], counts[tested]

    pairs = candidates.pairs(entities, k)
    is_hit, ranks = np.isin(entities[pairs.asked] * width + pairs.items, touched), ranks_within(pairs.asked)
    popularity = pairs.features["popularity recently"].to_numpy()
    scores = {"relpfn": fitted.logits(pairs), "best-sellers": popularity}
    if not plan.new_only:
        scores["own history"] = pairs.features["own touches in the long run"].to_numpy()
    table = db.tables[plan.entity]
    result = pd.DataFrame({table.primary_key: table.df[table.primary_key].array[entities], "items": counts})
    result.insert(1, "period", from_ticks(np.array([cutoff]), db.zoned)[0])
    for name, score in scores.items():
        best = np.lexsort((-popularity, -score, pairs.asked))[ranks < k]
        hits = np.zeros((len(entities), k))
        hits[pairs.asked[best], ranks[ranks < k]] = is_hit[best]
        precisions = hits.cumsum(1) / np.arange(1, k + 1)
        result[f"{name} hits"] = hits.sum(1).astype(int)
        result[f"{name} average precision"] = (precisions * hits).sum(1) / np.minimum(counts, k)
    return result
