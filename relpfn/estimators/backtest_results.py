"""What a backtest found, for each kind of question: scores period by period, and a plot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss, roc_auc_score, roc_curve

from relpfn.plotting import new_figure

MODELS = ("relpfn", "baseline")
TOP_SHARE = 0.1  # of a period's rows, unless `k` is given


@dataclass(frozen=True)
class Backtest:
    """`predictions` has each tested row with its `period`. `k` is how many rows, or items, count as the top."""

    predictions: pd.DataFrame
    k: int | None = None

    @property
    def scores(self) -> pd.DataFrame:
        rows = {period: {"rows": len(part)} | self._scores(part) for period, part in self.predictions.groupby("period")}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("period")

    def plot(self) -> Figure:
        raise NotImplementedError

    def _scores(self, part: pd.DataFrame) -> dict[str, float]:
        raise NotImplementedError

    def _top(self, part: pd.DataFrame, name: str) -> tuple[float, float]:
        """The mean label of the rows that `name` puts on top, and its ratio to the mean of all. Ties share a place."""
        k = min(len(part), self.k or max(1, round(TOP_SHARE * len(part))))
        mean = float(part.groupby(name)["label"].transform("mean").to_numpy()[np.argsort(-part[name])[:k]].mean())
        overall = part["label"].mean()
        return mean, mean / overall if overall > 0 else np.nan


class YesNoBacktest(Backtest):
    """`label` is 0 or 1; `relpfn` and `baseline` are probabilities."""

    def _scores(self, part: pd.DataFrame) -> dict[str, float]:
        label = part["label"]
        scores = {"positive rate": label.mean()}
        for name in MODELS:
            scores[f"{name} ROC-AUC"] = roc_auc_score(label, part[name]) if label.nunique() > 1 else np.nan
            scores[f"{name} log loss"] = log_loss(label, part[name], labels=[0, 1])
        for name in MODELS:
            scores[f"{name} precision@k"], scores[f"{name} lift@k"] = self._top(part, name)
        return scores

    def plot(self) -> Figure:
        figure, (roc, calibration) = new_figure(2, width=8.5, height=3.8)
        label = self.predictions["label"]
        for name in MODELS:
            chance = self.predictions[name]
            false_rate, true_rate, _ = roc_curve(label, chance)
            roc.plot(false_rate, true_rate, label=f"{name} ({roc_auc_score(label, chance):.3f})")
            observed, predicted = calibration_curve(label, chance, n_bins=10, strategy="quantile")
            calibration.plot(predicted, observed, marker="o")
        roc.set(title="ROC", xlabel="false positive rate", ylabel="true positive rate")
        calibration.set(title="Calibration", xlabel="predicted probability", ylabel="observed rate")
        for axes in (roc, calibration):
            axes.plot([0, 1], [0, 1], ":", color="grey")
        roc.legend(loc="lower right")
        return figure


class ClassBacktest(Backtest):
    """`relpfn` and `baseline` are the likeliest classes; `... chance` is the probability given to the true `label`."""

    def _scores(self, part: pd.DataFrame) -> dict[str, float]:
        scores = {}
        for name in MODELS:
            scores[f"{name} accuracy"] = (part[name] == part["label"]).mean()
            scores[f"{name} log loss"] = -np.log(part[f"{name} chance"].clip(lower=1e-6)).mean()
        return scores

    def plot(self) -> Figure:
        figure, panels = new_figure(2, width=8.5, height=4)
        label = self.predictions["label"]
        classes = np.unique(self.predictions[["label", *MODELS]])
        for axes, name in zip(panels, MODELS, strict=True):
            shares = pd.crosstab(label.to_numpy(), self.predictions[name].to_numpy(), normalize="index")
            image = axes.imshow(shares.reindex(index=classes, columns=classes).fillna(0), cmap="Blues", vmin=0, vmax=1)
            axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right", parse_math=False)
            axes.set_yticks(range(len(classes)), classes, parse_math=False)
            accuracy = (self.predictions[name] == label).mean()
            axes.set(title=f"{name} ({accuracy:.1%} right)", xlabel="predicted", ylabel="true")
        figure.colorbar(image, ax=panels, label="share of the true class", shrink=0.8)
        return figure


class NumberBacktest(Backtest):
    """`relpfn` is the mean, with `low`, `median` and `high` at 10%, 50% and 90% if the regressor has quantiles."""

    def _scores(self, part: pd.DataFrame) -> dict[str, float]:
        label = part["label"]
        scores = {"mean label": label.mean()}
        for name, middle in zip(MODELS, (part.get("median", part["relpfn"]), part["baseline"]), strict=True):
            scores[f"{name} MAE"] = (middle - label).abs().mean()
            scores[f"{name} RMSE"] = np.sqrt(((part[name] - label) ** 2).mean())
        if "low" in part:
            scores["within the 80% interval"] = label.between(part["low"], part["high"]).mean()
        return scores | {f"{name} lift@k": self._top(part, name)[1] for name in MODELS}

    def plot(self) -> Figure:
        figure, (calibration, errors) = new_figure(2, width=8.5, height=3.8)
        for name in MODELS:
            tenth = np.ceil(10 * self.predictions[name].rank(pct=True))
            means = self.predictions.groupby(tenth.to_numpy())[[name, "label"]].mean()
            calibration.plot(means[name], means["label"], marker="o", label=name)
        calibration.axline((means["label"].min(),) * 2, slope=1, linestyle=":", color="grey")
        calibration.set(title="Calibration", xlabel="mean prediction, by tenths", ylabel="mean label")
        calibration.legend()
        _bars(errors, self.scores, "MAE", MODELS, "Mean absolute error")
        return figure


class RankingBacktest(Backtest):
    """A row is an entity that touched `items` items. Each list has its number of `hits` and its average precision."""

    @property
    def lists(self) -> list[str]:
        return [name.removesuffix(" hits") for name in self.predictions if str(name).endswith(" hits")]

    def _scores(self, part: pd.DataFrame) -> dict[str, float]:
        scores = {f"{name} MAP": part[f"{name} average precision"].mean() for name in self.lists}
        return scores | {f"{name} precision@k": part[f"{name} hits"].mean() / self.k for name in self.lists}

    def plot(self) -> Figure:
        figure, (average, precision) = new_figure(2, width=8.5, height=3.8)
        _bars(average, self.scores, "MAP", self.lists, f"Mean average precision of the top {self.k}")
        _bars(precision, self.scores, "precision@k", self.lists, f"Share of the top {self.k} that was touched")
        return figure


def _bars(axes: Axes, scores: pd.DataFrame, score: str, names: Sequence[str], title: str) -> None:
    places, width = np.arange(len(scores)), 0.8 / len(names)
    for index, name in enumerate(names):
        axes.bar(places - 0.4 + (index + 0.5) * width, scores[f"{name} {score}"], width, label=name)
    axes.set_xticks(places, scores.index.astype(str))
    axes.set(title=title, xlabel="period")
    axes.margins(y=0.25)
    axes.legend(ncols=len(names), loc="upper center", frameon=False, columnspacing=1, handlelength=1)
