# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Tables, figures and verdicts
#
# Everything here is a pivot of one `scores.csv`. What is marked *published* is the paper's. For the answers alone, go
# to [the verdicts](#Verdicts).

# %% tags=["parameters"]
results = "paper"  # a folder of tables/: the committed run, or a profile that you have run
write = False  # also write each table as CSV, Markdown and LaTeX there, and each figure to figures/

# %%
import math

import numpy as np
import pandas as pd

from relpfn.paper.published import HEADLINES, KEY, published_averages, published_scores, released_rdbpfn
from relpfn.paper.report import Report
from relpfn.paper.results import Results, plateau_exits
from relpfn.plotting import new_figure

run = Results.read(results, "..")
scores, settings = run.scores, run.record["settings"]


def keep(name, made):
    """Show a table or a figure, and write it if asked to. A study keeps only what bears on its verdicts."""
    if write and (not settings.get("study") or name in ("answers", "verdicts", "learning", "seeds")):
        run.save(name, made)
    return made


{name: value for name, value in run.record.items() if not isinstance(value, dict)} | settings["backbone"]

# %% [markdown]
# ## One pivot
# A row for each model and context, a column for each task, and the mean over seeds in each cell. The published figures
# get the same shape.
#
# RDB-PFN is not trained here. Its rows under *ours* are its released weights, scored on the same tasks by other code
# (`docs/data.md`), and are there only if that covered every task of a benchmark.


# %%
def tasks_of(benchmark, rows=scores):
    return list(rows.loc[rows["benchmark"] == benchmark, "task"].unique())


def by_task(rows):
    return rows.groupby([*KEY, "task"], sort=False)["auc"].mean().unstack("task")


measured = [scores]
for benchmark, released in released_rdbpfn().groupby("benchmark"):
    if run.record["suite"] != "official" and set(tasks_of(benchmark)) <= set(released["task"]):
        measured.append(released[released["task"].isin(tasks_of(benchmark))])

ours, published = by_task(pd.concat(measured)), by_task(published_scores())
scored = scores.dropna(subset="auc")
contexts = sorted(scores["context"].unique())
short, long = contexts[0], contexts[-1]
ours.iloc[:4, :4].round(3)

# %% [markdown]
# A *model* is a family and one of its stages. These are the ones that the tables list.


# %%
def every(family):
    return [(family, stage) for stage in scores.loc[scores["family"] == family, "stage"].unique()]


def last(*families):
    return [every(family)[-1] for family in families if every(family)]


def name_of(family, stage):
    return family if stage == "all" else f"{family} {stage}"


references = last("random forest", "logistic regression", "relpfn")
peers = [("RDB-PFN", "full"), *references]
single_models = [*every("A"), *last("B", "B-padded"), ("RDB-PFN", "single-table"), *peers]
curriculum_models = [*every("C"), *peers]

# %% [markdown]
# ## Tables 1-4: averages
# Our tasks need not be the paper's, and averages over different tasks cannot be compared. So each column names its
# tasks, and where some are shared, those get a pair of columns of their own.


# %%
def scope(benchmark, models):
    """The end of a caption: what the figures were measured on."""
    tasks, theirs = tasks_of(benchmark, scored), tasks_of(benchmark, published_scores())
    shared = [task for task in tasks if task in theirs]
    covered = f"{len(shared)} of the paper's {len(theirs)} tasks and {len(tasks) - len(shared)} others"
    if set(tasks) == set(theirs):
        covered = f"the paper's {len(theirs)} tasks"
    text = f"Ours: profile {run.profile}, suite {run.record['suite']}, on {covered}."
    if benchmark == "relational" and shared:
        text += " Where RelBench freezes a database at its test date, so do we."
    if missing := [task for task in tasks_of(benchmark) if task not in tasks]:
        text += f" Not run: {', '.join(missing)}."
    if ("RDB-PFN", "full") in models and ("RDB-PFN", "full", benchmark, long) in ours.index:
        text += " RDB-PFN under 'ours' is its released weights, scored by other code with up to 2,000 queries."
    return text


def averages(title, benchmark, models, contexts):
    tasks, theirs = tasks_of(benchmark, scored), tasks_of(benchmark, published_scores())
    shared = [task for task in tasks if task in theirs]
    cited = pd.Series(HEADLINES).rename_axis(KEY).combine_first(published_averages())
    seen = [run.record.get("items_seen", {}).get(family, {}).get(stage) for family, stage in models]
    items = "synthetic tables" if benchmark == "single_table" else "synthetic databases"
    columns = {items: ["" if count is None else f"{count:,}" for count in seen]}
    for context in contexts:
        keys = [(*model, benchmark, context) for model in models]

        def mean(source, tasks, keys=keys):
            return source.reindex(keys, columns=tasks).mean(axis=1, skipna=False).to_numpy()

        columns[f"ctx {context}: ours, {len(tasks)} tasks"] = mean(ours, tasks)
        if shared and set(tasks) != set(theirs):
            columns[f"ctx {context}: ours, the {len(shared)} shared tasks"] = mean(ours, shared)
            columns[f"ctx {context}: published, the {len(shared)} shared tasks"] = mean(published, shared)
        columns[f"ctx {context}: published, the paper's {len(theirs)} tasks"] = cited.reindex(keys).to_numpy()
    index = pd.Index([name_of(*model) for model in models], name="model")
    return Report(f"{title}. Mean ROC-AUC. {scope(benchmark, models)}", pd.DataFrame(columns, index))


keep("table1", averages("Table 1: the width curriculum", "single_table", single_models, [long]))

# %%
keep("table2", averages("Table 2: the relational curriculum", "relational", curriculum_models, contexts))

# %%
title = "Table 3: a single-table model on relational tasks"
keep("table3", averages(title, "relational", [*last("D", "C"), *peers], contexts))

# %%
keep("table4", averages("Table 4: ablations", "relational", last("D", "E", "F", "C", "G"), [long]))

# %% [markdown]
# The two curricula, stage by stage. Dashed lines are where other models end.


# %%
def curriculum(benchmark, family, others):
    figure, panels = new_figure(2, width=10, height=3.8, sharey=True)
    for axes, means in zip(panels, (ours.mean(axis=1), published_averages()), strict=True):
        curve = {stage: means.get((family, stage, benchmark, long), np.nan) for _, stage in every(family)}
        axes.plot(curve.keys(), curve.values(), "o-", label=family)
        for number, model in enumerate([*last(*others), ("RDB-PFN", "full")], 1):
            level = means.get((*model, benchmark, long), np.nan)
            staggered = (3 * number, (3, 9))  # so that no line hides another at its level
            axes.axhline(level, color=f"C{number}", linestyle=staggered, label=model[0])
        axes.tick_params(labelsize=8)
    count = len(tasks_of(benchmark, scored))
    panels[0].set(title=f"Ours: profile {run.profile}, {count} tasks", ylabel=f"mean ROC-AUC at context {long}")
    panels[1].set(title=f"Published: the paper's {len(tasks_of(benchmark, published_scores()))} tasks")
    figure.legend(handles=panels[0].lines, loc="outside right center", frameon=False)
    return figure


keep("single_curriculum", curriculum("single_table", "A", ["B", "B-padded"]))

# %%
keep("relational_curriculum", curriculum("relational", "C", ["D", "E", "F"]))

# %% [markdown]
# ## Tables 5-9: task by task
# An average can hide a model that is good on some tasks and worse than chance (red) on others.


# %%
def heat_map(benchmark):
    scored_here = set(scores.loc[scores["benchmark"] == benchmark, "family"])
    listed = [family for family in settings["families"] if family in scored_here]
    models, tasks = [*(model for family in listed for model in every(family)), *references], tasks_of(benchmark)
    values = ours.reindex([(*model, benchmark, long) for model in models], columns=tasks).to_numpy().T
    figure, axes = new_figure(width=3.5 + 0.38 * len(models), height=1.9 + 0.26 * len(tasks))
    if values.size:
        figure.colorbar(axes.imshow(values, cmap="RdBu", vmin=0, vmax=1, aspect="auto"), label="ROC-AUC")
    for (row, column), value in np.ndenumerate(values):
        text, colour = "not run" if np.isnan(value) else f"{value:.2f}", "white" if abs(value - 0.5) > 0.3 else "black"
        axes.text(column, row, text, ha="center", va="center", size=7, color=colour)
    axes.set_xticks(range(len(models)), [name_of(*model) for model in models], rotation=45, ha="right", size=8)
    axes.set_yticks(range(len(tasks)), tasks, size=8, parse_math=False)
    axes.set_title(f"Ours: profile {run.profile}, context {long}", size=10)
    return figure


def per_task(title, benchmark, models, contexts, tasks):
    """A row for each task and context, followed by the published one if the task is the paper's."""
    rows = {}
    for task in tasks:
        for context in contexts:
            keys = [(*model, benchmark, context) for model in models]
            was_run = task in tasks_of(benchmark, scored)
            rows[task, context, "ours"] = list(ours[task].reindex(keys)) if was_run else ["not run"] * len(keys)
            if task in published:
                rows[task, context, "published"] = list(published[task].reindex(keys))
    index = pd.MultiIndex.from_tuples(list(rows), names=["task", "ctx", "source"])
    frame = pd.DataFrame(list(rows.values()), index, [name_of(*model) for model in models])
    return Report(f"{title}. ROC-AUC. {scope(benchmark, models)}", frame.dropna(axis=1, how="all"))


singles, relationals = tasks_of("single_table"), tasks_of("relational")
half = (len(singles) + 1) // 2
keep("single_tasks", heat_map("single_table"))

# %%
keep("table5", per_task("Table 5: single tables, first half", "single_table", single_models, [long], singles[:half]))

# %%
keep("table6", per_task("Table 6: single tables, second half", "single_table", single_models, [long], singles[half:]))

# %%
keep("relational_tasks", heat_map("relational"))

# %%
keep("table7", per_task("Table 7: Family C, short context", "relational", curriculum_models, [short], relationals))

# %%
keep("table8", per_task("Table 8: Family C, long context", "relational", curriculum_models, [long], relationals))

# %%
ablated = [*last("D", "E", "F", "G"), *peers]
keep("table9", per_task("Table 9: Families D to G", "relational", ablated, contexts, relationals))

# %% [markdown]
# ## Did each run learn?
# A PFN first predicts its context's base rate, which is the zero line here, and stays on that *plateau* until it finds
# how to compare rows.

# %%
trained = [family for family in settings["families"] if family in set(run.losses["family"])]
rows = max(1, math.ceil(len(trained) / 4))
figure, _ = new_figure(4, width=10, height=0.6 + 1.8 * rows, rows=rows, sharey=True)
for axes, family in zip(figure.axes, trained, strict=False):
    axes.axhline(0, color="grey", linewidth=0.8)
    for seed, curve in run.losses[run.losses["family"] == family].groupby("train_seed"):
        gain = (curve["base_rate_loss"] - curve["loss"]).rolling(9, min_periods=1, center=True).median()
        axes.plot(curve["step"], gain, color=f"C{seed}", linewidth=1.2)
    axes.set_title(family, size=10)
for unused in figure.axes[len(trained) :]:
    unused.set_visible(False)
figure.supxlabel(f"step of profile {run.profile}; one line a seed", size=10)
figure.supylabel("loss below the base rate's", size=10)
keep("learning", figure)

# %% [markdown]
# Each run by itself: where it ends, and the step by which it had left the plateau. The rule looks back over a tenth of
# the run, so it gives no earlier step than that, even for E, which starts from A's weights.

# %%
families = [family for family in settings["families"] if every(family)]
final = scored[(scored["context"] == long) & scored.set_index(["family", "stage"]).index.isin(last(*families))]
exits = plateau_exits(run.losses)

seeds = final.groupby(["family", "train_seed"])["auc"].mean().to_frame("mean ROC-AUC")
seeds[exits.name] = exits.map(lambda step: "never" if np.isnan(step) else f"{step:,.0f}")
keep("seeds", Report(f"Each run's last checkpoint at context {long}, profile {run.profile}.", seeds))

# %% [markdown]
# ## Verdicts
# Each claim is a level or a difference in mean ROC-AUC, with the least value that would bear it out. That bar comes
# from the published figures: a claimed gap holds if ours is at least half as large.

# %% tags=["export"]
from typing import NamedTuple


class Contrast(NamedTuple):
    text: str
    first: str
    second: str | None
    published: float
    bar: float  # the least value of first - second that bears the claim out


def gap(text, first, second, published):
    return Contrast(text, first, second, published, published / 2)


CONTRASTS = [
    Contrast("1. The width curriculum reaches 0.703", "A", None, 0.703, 0.703),
    # Tasks differ far more than models do, and the paper's per-task figures let that be paired away.
    Contrast("1. ... paired by task (a rule chosen after seeing scores)", "A", "published A", 0.0, 0.0),
    gap("2. All at once collapses", "A", "B", 0.162),
    gap("2. ... with zero-padded batches", "A", "B-padded", 0.162),
    gap("2. ... at twice the learning rate", "A-fast", "B-fast", 0.162),
    gap("2. ... at half the learning rate", "A-slow", "B-slow", 0.162),
    gap("2. ... with three passes", "A-3x", "B-3x", 0.162),
    Contrast("2. Narrow to wide beats wide to narrow", "A", "A-reversed", float("nan"), 0.0),
    Contrast("3. PluRel can stand in for RDB-PFN's prior", "C", "RDB-PFN", -0.086, -0.086),
    Contrast("4. A single-table model nearly matches", "D", "C", -0.007, -0.02),
    gap("5. The warm-up helps", "E", "F", 0.024),
    gap("5. Relational order helps", "C", "F", 0.042),
    # (E - F) - (C - F): the paper's own figures give this a negative sign.
    Contrast("5. The warm-up matters more than order", "E", "C", -0.018, 0.0),
    gap("5. Rel-SALT adds something", "C", "G", 0.014),
]

# %% [markdown]
# A claim is **reproduced** if its whole 95% interval reaches the bar, **not reproduced** if none of it does, and
# otherwise **inconclusive**. The interval is a paired bootstrap over tasks and training seeds; with one seed it does
# not cover the luck of training. If a model in a contrast never left the plateau, the verdict says that instead.

# %% tags=["export"]
import numpy as np


def bootstrap(effect, draws=10_000):
    """The 95% interval of the mean of (tasks, seeds), drawing both afresh."""
    rng = np.random.default_rng(0)
    tasks, seeds = (rng.integers(size, size=(draws, size)) for size in effect.shape)
    return np.quantile(effect[tasks[:, :, None], seeds[:, None, :]].mean((1, 2)), [0.025, 0.975])


def judge(low, high, bar):
    if low >= bar:
        return "reproduced"
    return "not reproduced" if high < bar else "inconclusive"


# %%
def final_scores(model):
    """(tasks, training seeds). A model from elsewhere is paired with each of our seeds."""
    elsewhere = {
        "RDB-PFN": ours.reindex([("RDB-PFN", "full", "relational", long)]).iloc[0],
        "published A": published.reindex([("A", "TF17", "single_table", long)]).iloc[0],
    }
    if model in elsewhere:
        return pd.DataFrame(dict.fromkeys(final["train_seed"].unique(), elsewhere[model]))
    return final[final["family"] == model].pivot_table("auc", "task", "train_seed")


def weigh(contrast):
    effect = final_scores(contrast.first)
    if contrast.second:
        effect = effect - final_scores(contrast.second)
    effect = effect.dropna(axis=1, how="all").dropna()
    measure = " minus ".join(filter(None, (contrast.first, contrast.second)))
    row = {"claim": contrast.text, "measure": measure, "published": contrast.published, "bar": contrast.bar}
    if effect.empty:
        return row | {"verdict": "not run"}
    low, high = bootstrap(effect.to_numpy())
    verdict = judge(low, high, contrast.bar)
    on_plateau = exits.index[exits.isna()]
    compared = [family for family, seed in on_plateau if family in (contrast.first, contrast.second) and seed in effect]
    if compared:
        verdict = f"{' and '.join(dict.fromkeys(compared))} never left the plateau"
    elif contrast.second is None and not set(effect.index) <= set(published):
        verdict = "other tasks"  # a level, unlike a gap, says nothing about different tasks
    interval = {"ours": effect.mean(axis=None), "95% from": low, "95% to": high}
    return row | interval | {"tasks": str(len(effect)), "seeds": str(effect.shape[1]), "verdict": verdict}


outside = {None, "RDB-PFN", "published A"}
planned = [one for one in CONTRASTS if {one.first, one.second} - outside <= set(settings["families"])]
columns = ["claim", "measure", "published", "bar", "ours", "95% from", "95% to", "tasks", "seeds", "verdict"]
verdicts = pd.DataFrame(map(weigh, planned), columns=columns).set_index("claim")

# %% [markdown]
# ### The five claims
# One contrast stands for each.

# %%
CLAIMS = {
    "A minus published A": ("1. Training on ever wider tables reaches 0.703", "our model minus the paper's"),
    "A minus B": ("2. The same tables, shuffled, fall far behind", "in order minus shuffled"),
    "C minus RDB-PFN": ("3. PluRel's databases get close to RDB-PFN", "our model minus RDB-PFN"),
    "D minus C": ("4. Single tables alone nearly match databases", "trained on tables minus on databases"),
    "E minus C": ("5. A warm-up on single tables matters more than order", "warmed up minus in order"),
}
by_measure = verdicts.set_index("measure")


def answer(measure):
    row = by_measure.loc[measure]
    published, verdict = f"{row['published']:+.3f}", row["verdict"]
    if pd.isna(row["ours"]):
        return *CLAIMS[measure], published, "", "", "", verdict
    if measure == "A minus published A":
        paired, unpaired = "paired by task (a rule chosen after seeing scores)", by_measure["verdict"]["A"]
        verdict += f", both unpaired and {paired}" if unpaired == verdict else f" if {paired}; unpaired, {unpaired}"
    interval = f"({row['95% from']:+.3f}, {row['95% to']:+.3f})"
    return *CLAIMS[measure], published, f"{row['ours']:+.3f}", interval, row["seeds"], verdict


answers = pd.DataFrame(
    [answer(measure) for measure in CLAIMS if measure in by_measure.index],
    columns=["the paper's claim", "mean ROC-AUC of", "published", "ours", "95% interval", "seeds", "verdict"],
)
scope_of_run = f"Profile {run.profile} on suite {run.record['suite']}, at context {long}."
keep("answers", Report(f"Does the paper hold? {scope_of_run}", answers.set_index("the paper's claim")))

# %% [markdown]
# ### Every contrast

# %%
caption = f"Verdicts. {scope_of_run} Published effects are over the paper's own tasks."
if run.losses.empty:
    caption += " The run has no losses.csv, so a model that never left the plateau is not marked."
keep("verdicts", Report(caption, verdicts))

# %% [markdown]
# Next: [check the arithmetic](11_verification.ipynb).
