"""Pictures of what the generator makes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list, linkage

from relpfn.plotting import new_figure


def block_links(links: np.ndarray) -> Figure:
    figure, axes = new_figure(width=5)
    axes.scatter(np.arange(len(links)), links, s=2)
    axes.set(xlabel="child row", ylabel="its parent row")
    return figure


def series(columns: dict[str, np.ndarray]) -> Figure:
    figure, panels = new_figure(len(columns), width=4.5 * len(columns), height=2.6, squeeze=False)
    for axes, (title, values) in zip(panels[0], columns.items(), strict=True):
        axes.plot(values, linewidth=0.8)
        axes.set(title=title, xlabel="row")
    return figure


def correlation_blocks(features: pd.DataFrame) -> Figure:
    """Absolute rank correlations, with similar columns side by side."""
    numbers = features.select_dtypes("number")
    strength = numbers.loc[:, numbers.nunique() > 1].corr("spearman").abs().fillna(0).to_numpy()
    order = leaves_list(linkage(strength, "average", metric="cityblock"))
    figure, axes = new_figure(width=5.2, height=4.2)
    figure.colorbar(
        axes.imshow(strength[np.ix_(order, order)], vmin=0, vmax=1, cmap="Blues"), label="absolute rank correlation"
    )
    axes.set(xlabel="DFS feature", ylabel="DFS feature")
    return figure
