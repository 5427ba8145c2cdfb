"""How well would a model have done? Replay the past: fit on labels known by a date, and predict from that date on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss, roc_auc_score, roc_curve
from sklearn.tree import DecisionTreeClassifier

from relpfn.data.dates import from_ticks
from relpfn.data.table import DataError
from relpfn.estimators.classifier import encode_labels
from relpfn.estimators.relational import RelationalClassifier
from relpfn.estimators.relational_base import label_column
from relpfn.features.encoding import encode, fit_encodings
from relpfn.features.flatten import locate
from relpfn.plotting import new_figure

MODELS = ("relpfn", "baseline")


@dataclass(frozen=True)
class Backtest:
    """`predictions` has each tested row with its period, its `label` as 0 or 1, and both models' probabilities."""

    predictions: pd.DataFrame

    @property
    def scores(self) -> pd.DataFrame:
        rows = {}
        for period, part in self.predictions.groupby("period"):
            label = part["label"]
            rows[period] = {"rows": len(part), "positive rate": label.mean()}
            for name in MODELS:
                rows[period][f"{name} ROC-AUC"] = roc_auc_score(label, part[name]) if label.nunique() > 1 else np.nan
                rows[period][f"{name} log loss"] = log_loss(label, part[name], labels=[0, 1])
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("period")

    def plot(self) -> Figure:
        figure, (roc, calibration) = new_figure(2, width=8.5, height=3.8)
        label = self.predictions["label"]
        for name in MODELS:
            chance = self.predictions[name]
            roc.plot(*roc_curve(label, chance)[:2], label=f"{name} ({roc_auc_score(label, chance):.3f})")
            calibration.plot(*calibration_curve(label, chance, n_bins=10, strategy="quantile")[::-1], marker="o")
        roc.set(title="ROC", xlabel="false positive rate", ylabel="true positive rate")
        calibration.set(title="Calibration", xlabel="predicted probability", ylabel="observed rate")
        for axes in (roc, calibration):
            axes.plot([0, 1], [0, 1], ":", color="grey")
        roc.legend(loc="lower right")
        return figure


def backtest(model: RelationalClassifier, rows: pd.DataFrame, y: Any = "label", periods: int = 3) -> Backtest:
    """Test a copy of `model` on the last `periods` stretches of cutoffs, each time fitted on labels known by then.

    The baseline is a decision tree of eight leaves on the same features: a rule that one could write down.
    """
    _, cutoffs = locate(model.db, rows, model.entity, model.key, model.time)
    known = model.synthesizer().known_at(rows, cutoffs)
    if known is None:
        raise DataError("A backtest must know when each label became known. Give the model a time and a horizon.")
    y = label_column(rows, y)
    classes, codes = encode_labels(y)
    if len(classes) != 2 or periods < 1:
        raise DataError(f"A backtest needs two classes and a period or more, not {len(classes)} and {periods}.")
    labels, moments = pd.Series(codes, name=getattr(y, "name", None)), np.unique(cutoffs)
    starts = moments[::-1][max(1, len(moments) // 20) - 1 :: max(1, len(moments) // 20)][:periods][::-1]
    parts = []
    for start, stop in zip(starts, [*starts[1:], moments[-1] + 1], strict=True):
        train, test = known <= start, (cutoffs >= start) & (cutoffs < stop)
        if len(np.unique(codes[train])) < 2:
            continue
        fitted = clone(model).fit(rows[train], labels[train])
        past, present = fitted.features(rows[train]), fitted.features(rows[test])
        encodings = fit_encodings(past)
        tree = DecisionTreeClassifier(max_leaf_nodes=8, min_samples_leaf=0.01, random_state=0)
        tree.fit(encode(past, encodings), codes[train])
        parts.append(
            rows[test].assign(
                period=from_ticks(np.array([start]), model.db.zoned)[0],
                label=codes[test],
                relpfn=fitted.predict_proba(rows[test])[:, 1],
                baseline=tree.predict_proba(encode(present, encodings))[:, 1].clip(1e-3, 1 - 1e-3),
            )
        )
    if not parts:
        raise DataError("No cutoff comes after labels of both classes were known. Label more cutoffs, further apart.")
    return Backtest(pd.concat(parts))
