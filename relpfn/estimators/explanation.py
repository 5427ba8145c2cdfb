"""Why a row got its prediction."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from relpfn.plotting import new_figure

RAISES, LOWERS = "tab:red", "tab:blue"


class Explanation(pd.DataFrame):
    """A signed contribution for each row and feature, with the features that matter most first.

    A row's contributions and its `base` add up to its prediction, in `units`. `inputs` has the features' values.
    """

    _metadata = ["base", "units", "inputs"]
    base: pd.Series
    units: str
    inputs: pd.DataFrame

    @classmethod
    def of(cls, inputs: pd.DataFrame, shares: np.ndarray, base: np.ndarray, prediction: np.ndarray, units: str) -> Self:
        """What `shares` leave unexplained of `prediction - base` is spread over them by their size."""
        weights = np.abs(shares) + 1e-12
        left_over = prediction - base - shares.sum(1)
        contributions = shares + left_over[:, None] * weights / weights.sum(1, keepdims=True)
        order = np.argsort(-np.abs(contributions).sum(0), kind="stable")
        self = cls(contributions[:, order], inputs.index, inputs.columns[order])
        self.base, self.units, self.inputs = pd.Series(base, inputs.index, name="base"), units, inputs.iloc[:, order]
        return self

    def reasons(self, count: int = 3) -> pd.DataFrame:
        """Each row's strongest contributions as text: `reason_1`, `reason_2` and so on."""
        contributions, values = self.to_numpy(), self.inputs.to_numpy(object)
        strongest = np.argsort(-np.abs(contributions), axis=1)[:, :count]
        names = list(self.columns)
        texts = [
            [f"{_fact(names[column], values[row, column])} ({contributions[row, column]:+.3g})" for column in columns]
            for row, columns in enumerate(strongest)
        ]
        return pd.DataFrame(texts, self.index, [f"reason_{rank + 1}" for rank in range(strongest.shape[1])])

    def plot(self, row: int | None = None, features: int = 10) -> Figure:
        """The strongest contributions of the row at position `row`; or else of all rows, as a dot each."""
        figure, axes = new_figure(width=8.5, height=1.3 + 0.3 * min(features, self.shape[1]))
        if row is None and len(self) != 1:
            self._plot_all(axes, features)
        else:
            self._plot_one(axes, row or 0, features)
        axes.axvline(0, color="grey", linewidth=0.8)
        axes.set_xlabel(f"contribution to the {self.units}", parse_math=False)
        axes.invert_yaxis()
        return figure

    def _plot_one(self, axes: Any, row: int, features: int) -> None:
        contributions, values = self.iloc[row].sort_values(key=abs, ascending=False), self.inputs.iloc[row]
        shown = {_fact(name, values[name]): share for name, share in contributions.head(features).items()}
        if len(contributions) > features:
            shown[f"{len(contributions) - features} other features"] = contributions.iloc[features:].sum()
        colours = [RAISES if share > 0 else LOWERS for share in shown.values()]
        axes.barh(range(len(shown)), list(shown.values()), color=colours)
        axes.set_yticks(range(len(shown)), list(shown), parse_math=False)
        base = self.base.iloc[row]
        axes.set_title(f"From {base:.3g} for the average row to {base + contributions.sum():.3g}")

    def _plot_all(self, axes: Any, features: int) -> None:
        rng, names = np.random.default_rng(0), list(self.columns[:features])
        rows = rng.permutation(len(self))[:1000]
        for position, name in enumerate(names):
            values, height = self.inputs[name].iloc[rows], position + rng.uniform(-0.3, 0.3, len(rows))
            ranks = values.rank(pct=True) if values.dtype.kind == "f" else np.full(len(rows), np.nan)
            shares, unranked = self[name].to_numpy()[rows], np.isnan(ranks)
            axes.scatter(shares[unranked], height[unranked], s=6, color="darkgrey")
            dots = axes.scatter(shares, height, s=6, c=ranks, cmap="coolwarm", vmin=0, vmax=1)
        axes.set_yticks(range(len(names)), names, parse_math=False)
        bar = axes.figure.colorbar(dots, ax=axes, ticks=[0, 1], label="value (grey: missing, or a category)")
        bar.set_ticklabels(["low", "high"])


def _fact(name: str, value: Any) -> str:
    if pd.isna(value):
        return f"{name} is missing"
    if isinstance(value, float):
        return f"{name} = {value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{name} = {value:.3g}"
    return f"{name} = {value}"
