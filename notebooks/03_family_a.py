# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Family A: how far does a width curriculum get?
#
# From random weights, train on narrow single tables, and then on wider and wider ones. The paper goes from 7 columns
# to 17, and reports a rise from 0.567 to 0.703 on 23 real tables, with a peak of 0.715 at 12 columns.

# %% tags=["parameters"]
profile = "smoke"  # the size at which this notebook trains: a file in params/
results = "paper"  # the run whose result is shown: a folder in tables/
data = ""  # "official", "embedded" or a folder, in place of the profile's suite
jobs = -1  # worker processes; -1 is one a core
seeds = []  # some of the profile's training seeds; empty is all
device = None  # None is a GPU if there is one

# %%
from relpfn.paper.experiment import Experiment
from relpfn.paper.record import record_scores
from relpfn.paper.report import Prose
from relpfn.paper.results import Results, summarise

experiment = Experiment(profile, data, "..", jobs, seeds, device)

# %% [markdown]
# ## The family
# A family is a corpus, and the *phases* in which a model meets it. A phase shuffles some stages together and ends in a
# checkpoint. A has one phase for each stage. Later notebooks import the cells tagged `export`.

# %% tags=["export"]
from relpfn.paper.family import Family

single = experiment.notebook("01_generation").single
A = Family("A", "single_table", single, phases={stage: [stage] for stage in single.stages})
families = [A]

# %% [markdown]
# ## A batch
# The first that it trains on. Above the line is the context, whose labels the model sees; below it are the queries.

# %% tags=["export"]
import numpy as np
import pandas as pd

from relpfn.plotting import new_figure


def plot_batch(batch, tables=4):
    figure, panels = new_figure(tables, width=9, height=3, sharey=True)
    for axes, x, label in zip(panels, batch.x, batch.target, strict=False):
        ranks = pd.DataFrame(x).rank(pct=True)
        axes.imshow(ranks.assign(label=label), aspect="auto", interpolation="nearest", vmin=0, vmax=1)
        axes.axhline(batch.context - 0.5, color="red")
        axes.set_xticks([x.shape[1]], ["label"])
    panels[0].set_ylabel("row")
    figure.suptitle(f"{tables} of {len(batch.x)} examples, as each column's ranks; white is missing", size=10)
    return figure


# %% tags=["nbval-ignore-output"]
plot_batch(experiment.training(A).schedule().batch_at(0))

# %% [markdown]
# ## Train and score
# Each checkpoint is scored on the real tasks. So are three reference models, on the same contexts: `relpfn` is the
# model that this package ships.
#
# Every batch is new to the model, so its training loss is also a test. In the small profiles, a run whose loss ends no
# lower than that of guessing the base rate stops the notebook.

# %% tags=["export"]
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from relpfn import PFNClassifier
from relpfn.paper.results import plateau_exits

references = {
    "random forest": RandomForestClassifier(200, min_samples_leaf=2, random_state=0),
    "logistic regression": make_pipeline(
        SimpleImputer(keep_empty_features=True), StandardScaler(), LogisticRegression(max_iter=2000)
    ),
    "relpfn": PFNClassifier(),
}


def check_learning(experiment, families):
    exits = plateau_exits(experiment.losses(*families))
    if experiment.profile.must_learn:
        assert exits.notna().all(), f"These runs did not learn: {exits.index[exits.isna()].tolist()}"


# %% tags=["nbval-ignore-output"]
scores = pd.concat([experiment.run(A), experiment.score_classifiers(references, "single_table")])
record_scores(experiment, scores, [A])
check_learning(experiment, [A])
summarise(scores)

# %% [markdown]
# ## The result
# From here on the scores are those of `results`: by default the committed run at the paper's size, and under
# `make paper` the run that was just made.

# %% tags=["export"]
from relpfn.paper.published import published_averages
from relpfn.paper.results import LEARNT


def stage_means(run, family):
    """Mean ROC-AUC at the longest context: a row for each stage in training order, a column for each seed."""
    rows = run.scores[(run.scores["family"] == family) & (run.scores["context"] == run.scores["context"].max())]
    return rows.groupby(["stage", "train_seed"])["auc"].mean().unstack().reindex(rows["stage"].unique())


def final_mean(run, family):
    """Of the last stage, over all seeds. NaN if the run lacks this family."""
    means = stage_means(run, family)
    return means.iloc[-1].mean() if len(means) else np.nan


def plot_stages(run, family, levels=()):
    """A family stage by stage, and where others end. Ours and the published get a panel each."""
    figure, (ours, theirs) = new_figure(2, width=9.5, height=3.6, sharey=True)
    means = stage_means(run, family)
    if len(means):  # a run that is made in pieces may lack this family so far
        ours.plot(means.index, means.mean(axis=1), "o-", label=family)
        worst, best = means.min(axis=1), means.max(axis=1)
        ours.fill_between(means.index, worst, best, alpha=0.15, linewidth=0, label="its seeds' range")
    published = published_averages().xs(1024, level="context").droplevel("benchmark")
    theirs.plot(published[family].index, published[family], "o-")
    for number, other in enumerate(levels, 1):
        ours.axhline(final_mean(run, other), color=f"C{number}", linestyle="--", label=other)
        if other in published.index:
            theirs.axhline(published[other].iloc[-1], color=f"C{number}", linestyle="--")
    ours.set(title=f"Ours: profile {run.profile}, suite {run.record['suite']}", ylabel="mean ROC-AUC")
    theirs.set(title="Published, on the paper's tasks")
    for axes in (ours, theirs):
        axes.tick_params(labelsize=8)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def plot_learning(losses, families):
    """How far each run's loss is below the base rate's. At zero, a model makes no use of the columns."""
    figure, axes = new_figure(width=8, height=3.2)
    axes.axhline(0, color="grey", linewidth=0.8)
    for number, family in enumerate(families):
        axes.plot([], color=f"C{number}", label=family)
        for _, curve in losses[losses["family"] == family].groupby("train_seed"):
            gain = (curve["base_rate_loss"] - curve["loss"]).rolling(9, min_periods=1, center=True).median()
            axes.plot(curve["step"], gain, color=f"C{number}", linewidth=1.2)
    axes.set(xlabel="step; one line a training seed", ylabel="base rate's loss minus the model's")
    figure.legend(loc="outside right center", frameon=False)
    return figure


def describe(run, family):
    """Where a family ends, and whether it learnt."""
    if np.isnan(final_mean(run, family)):
        return f"This run has no scores of {family} so far."
    losses = run.losses[run.losses["family"] == family]
    exits, first = plateau_exits(losses), losses.groupby("train_seed").head(1)
    text = f"{family} ends at {final_mean(run, family):.3f}"
    if exits.isna().any():
        return f"{text}, and in {exits.isna().sum()} of {len(exits)} seeds is still on the base-rate plateau."
    if len(first) and (first["base_rate_loss"] - first["loss"] > LEARNT).all():
        return f"{text}, and was off the plateau from the start."
    if len(exits) > 1:
        return f"{text}, and its {len(exits)} seeds left the plateau by steps {exits.min():,.0f} to {exits.max():,.0f}."
    return f"{text}, and left the plateau by step {exits.max():,.0f}." if len(exits) else f"{text}."


def compare(run, first, second):
    """As the verdicts do, on the training seeds that both have."""
    if np.isnan(final_mean(run, first) - final_mean(run, second)):
        return ""
    gaps = (stage_means(run, first).iloc[-1] - stage_means(run, second).iloc[-1]).dropna()
    if gaps.empty:
        return f"{first} and {second} have no training seed in common so far."
    gap = round(gaps.mean(), 3)
    place = "level with" if gap == 0 else f"{abs(gap):.3f} {'ahead of' if gap > 0 else 'behind'}"
    shared_seeds = "the one training seed" if len(gaps) == 1 else f"the {len(gaps)} training seeds"
    return f"On {shared_seeds} that both have, {first} is {place} {second}."


# %%
run = Results.read(results, "..")
run.summary("A", *references)

# %%
plot_stages(run, "A")

# %%
plot_learning(run.losses, ["A"])

# %%
by_stage = stage_means(run, "A").mean(axis=1)
Prose(
    f"{describe(run, 'A')} Its first checkpoint has {by_stage.iloc[0]:.3f}, "
    f"and its best, {by_stage.idxmax()}, has {by_stage.max():.3f}."
)

# %% [markdown]
# Each stage is both wider and *later*. A rising curve therefore cannot tell the value of order from the value of more
# steps: that takes the same steps in another order, which is [Family B](04_family_b.ipynb).
#
# ## Try your own
# `side_by_side` trains families on the `playground` profile, which is just large enough for them to learn, and gives
# each the mean of two seeds. Its corpora are generated on first use. At this size a small difference may be luck.

# %% tags=["export"]
from relpfn.paper.experiment import Experiment
from relpfn.paper.results import summarise


def side_by_side(playground, *families):
    """The last checkpoint's mean ROC-AUC, and the step by which each had left the plateau in every seed."""
    table = summarise(playground.run(*families)).droplevel(["stage", "benchmark"]).add_prefix("ROC-AUC, context ")
    exits = plateau_exits(playground.losses(*families)).groupby("family").max(skipna=False)
    table[exits.name] = exits.astype(object).fillna("not in every seed")
    return table.fillna("no steps of its own").rename_axis(columns=None)


# %% [markdown]
# This one trains on the widest stage alone, with as many tables as A has in all. Change the phases, `rate=`, `passes=`
# or the corpus.

# %% tags=["try-your-own", "nbval-skip"]
from dataclasses import replace

playground = Experiment("playground", root="..")
original = playground.families["A"]

stages = original.corpus.stages.values()
widest = replace(max(stages, key=lambda stage: stage.columns), count=sum(stage.count for stage in stages))
mine = replace(
    original, name="mine", corpus=replace(original.corpus, stages={"wide": widest}), phases={"wide": ["wide"]}
)

side_by_side(playground, original, mine)

# %% [markdown]
# Next: [Family B](04_family_b.ipynb).
