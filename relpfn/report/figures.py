"""The figures of the analysis: curriculum curves, per-task heat maps, and ablations."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from relpfn.paper.families import FAMILIES
from relpfn.plotting import new_figure
from relpfn.report.published import published_averages
from relpfn.report.results import Results
from relpfn.report.tables import row_name, shared_tasks
from relpfn.report.verdicts import final_scores

TITLES = {"single_table": "single tables", "relational": "relational tasks"}
APART = "released weights, measured apart"


def paper_figures(results: Results) -> dict[str, Figure]:
    return {
        "single_curriculum": curriculum(results, "single_table", "A", ["B", "B-padded"]),
        "relational_curriculum": curriculum(results, "relational", "C", ["D", "E", "F"]),
        "single_tasks": heat_map(results, "single_table"),
        "relational_tasks": heat_map(results, "relational"),
        "ablations": ablations(results, ["D", "E", "F", "C", "G"], "relational"),
        "learning": learning(results),
    }


def curriculum(results: Results, benchmark: str, family: str, others: list[str]) -> Figure:
    """A family stage by stage, with other families as levels. Ours and the published get a panel each."""
    figure, (ours, theirs) = new_figure(2, width=10, height=4.4, sharey=True)
    context, stages = results.scores["context"].max(), results.stages(family)
    levels = [(other, results.stages(other)[-1]) for other in others if results.stages(other)] + [("RDB-PFN", "full")]
    for axes, means in ((ours, results.per_task.mean(axis=1)), (theirs, published_averages())):
        curve = [means.get((family, stage, benchmark, context), np.nan) for stage in stages]
        axes.plot(stages, curve, "o-", label=_legend(family))
        for index, (other, stage) in enumerate(levels, 1):
            if (level := means.get((other, stage, benchmark, context))) is not None:
                colour = "grey" if other == "RDB-PFN" else f"C{index}"
                axes.axhline(level, color=colour, linestyle="--", label=_legend(other))
        axes.tick_params(labelsize=8)

    scores = results.scores.query("benchmark == @benchmark and context == @context")
    runs = scores.groupby(["family", "stage", "train_seed"])["auc"].mean().groupby(["family", "stage"])
    low, high = runs.min(), runs.max()
    if stages:
        ours.fill_between(stages, low[family][stages], high[family][stages], alpha=0.15, linewidth=0)
    for index, level in enumerate(levels[:-1], 1):
        ours.axhspan(low[level], high[level], color=f"C{index}", alpha=0.15, linewidth=0)

    count, shared = len(results.tasks(benchmark, run=True)), len(shared_tasks(results, benchmark))
    spread = "\nshaded: the range over training seeds" * bool((high > low)[[family, *others]].any())
    ours.set_title(
        f"Ours ({results.profile}): {count} {TITLES[benchmark]}, {shared} of them the paper's{spread}", size=10
    )
    theirs.set_title(f"Published: the paper's {TITLES[benchmark]}", size=10)
    ours.set_ylabel(f"mean ROC-AUC at context {context}")
    lines = {line.get_label(): line for line in (*ours.lines, *theirs.lines)}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def _legend(family: str) -> str:
    return f"{family}: {FAMILIES[family].title}" if family in FAMILIES else f"{family} (left: {APART})"


def heat_map(results: Results, benchmark: str) -> Figure:
    tasks, per_task = results.tasks(benchmark), results.per_task
    keys = [key for key in per_task.index if key[2:] == (benchmark, results.scores["context"].max())]
    values = per_task.loc[keys, tasks].to_numpy().T
    figure, axes = new_figure(width=4 + 0.4 * len(keys), height=1.9 + 0.26 * len(tasks))
    if values.size:
        image = axes.imshow(values, cmap="RdBu", vmin=0, vmax=1, aspect="auto")
        figure.colorbar(image, label="ROC-AUC")
    for (row, column), value in np.ndenumerate(values):
        text = "not run" if np.isnan(value) else f"{value:.2f}"
        axes.text(
            column, row, text, ha="center", va="center", size=7, color="white" if abs(value - 0.5) > 0.3 else "black"
        )
    axes.set_xticks(range(len(keys)), [row_name(*key[:2]) for key in keys], rotation=45, ha="right", size=8)
    axes.set_yticks(range(len(tasks)), tasks, size=8, parse_math=False)
    note = f". RDB-PFN: {APART}" * any(key[0] == "RDB-PFN" for key in keys)
    axes.set_title(f"Ours ({results.profile}): {TITLES[benchmark]}{note}", size=10)
    return figure


def ablations(results: Results, families: list[str], benchmark: str) -> Figure:
    """Each family's last stage: one dot a training seed."""
    figure, axes = new_figure(height=1.2 + 0.35 * len(families))
    for place, family in enumerate(families):
        means = final_scores(results, family, benchmark).mean()
        axes.plot(means, np.full(len(means), place), "o", color="C0", alpha=0.7)
    axes.set_yticks(range(len(families)), families)
    axes.set(ylim=(len(families) - 0.5, -0.5), xlabel="mean ROC-AUC; one dot a training seed")
    axes.grid(axis="y", alpha=0.3)
    axes.set_title(f"Ours ({results.profile}): {len(results.tasks(benchmark, run=True))} {TITLES[benchmark]}", size=10)
    return figure


def learning(results: Results, families: list[str] | None = None) -> Figure:
    """How far each run's training loss is below the base rate's. At zero, a model makes no use of the columns."""
    figure, axes = new_figure(width=8, height=3.4)
    axes.axhline(0, color="grey", linewidth=0.8)
    losses = results.losses
    for index, family in enumerate(families or losses["family"].unique()):
        for place, (_, run) in enumerate(losses[losses["family"] == family].groupby("train_seed")):
            gain = (run["base_rate_loss"] - run["loss"]).rolling(7, min_periods=1, center=True).median()
            axes.plot(run["step"], gain, color=f"C{index}", linewidth=1.2, label=None if place else family)
    axes.set(xlabel="step; one line a training seed", ylabel="base rate's loss minus the model's")
    axes.set_title(f"Ours ({results.profile}): " + ("training" if len(losses) else "no losses.csv"), size=10)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right center", frameon=False)
    return figure


def speed_ratios(ratios: pd.DataFrame) -> Figure:
    figure, axes = new_figure(width=9, height=1 + 0.26 * len(ratios))
    colours = [f"C{code}" for code in pd.factorize(ratios["work"])[0]]
    bars = axes.barh(ratios["work"] + ": " + ratios["case"], ratios["ratio"], color=colours, log=True)
    axes.bar_label(bars, [f" {row.ratio:g}x {row.peer}" for row in ratios.itertuples()], size=8)
    axes.set(xlim=(1, 10 * ratios["ratio"].max()), xlabel="the peer's time over ours")
    axes.tick_params(labelsize=8)
    axes.invert_yaxis()
    return figure


def loss_curves(logs: dict[str, dict[str, list[float]]]) -> Figure:
    """Training loss of each run, from the records in their checkpoints."""
    figure, axes = new_figure(height=3)
    for name, log in logs.items():
        smooth = pd.Series(log["loss"]).rolling(5, min_periods=1, center=True).mean()
        axes.plot(np.linspace(0, log["steps"], len(smooth)), smooth, label=name)
    axes.set(xlabel="step", ylabel="training loss")
    axes.legend(frameon=False)
    return figure
