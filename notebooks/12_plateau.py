# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Why can order seem to matter?
#
# A PFN first predicts its context's base rate, and stays on that *plateau* until it finds how to compare rows. Our
# explanation of the paper's effect is that order changes **when** a run leaves the plateau, and that a shuffled run
# looks collapsed only while it is still there. This notebook tests that, by rules that were fixed before the run.

# %% tags=["parameters"]
results = "paper"  # a folder of tables/, of a profile that sets `snapshots`
write = False  # also write the tables there, and the figure to figures/

# %%
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from relpfn.paper.notebooks import import_notebook
from relpfn.paper.report import Prose, Report
from relpfn.paper.results import Results, plateau_exits
from relpfn.plotting import new_figure

run = Results.read(results, "..")
rules = import_notebook(Path("10_analysis.py"))
exits = plateau_exits(run.losses).fillna(np.inf)
snapshots = run.snapshots.dropna()

# A curriculum, and the twin that gets its examples shuffled.
TWINS = {
    "single tables": [("A", "B"), ("A-fast", "B-fast"), ("A-slow", "B-slow"), ("A-3x", "B-3x")],
    "databases": [("C", "F")],
}
seeds = snapshots.groupby("family")["train_seed"].agg(set)


def pairs_of(corpus):
    """(curriculum, shuffled, seed), of those that were run."""
    twins = [(first, second) for first, second in TWINS[corpus] if first in seeds and second in seeds]
    return [(first, second, seed) for first, second in twins for seed in sorted(seeds[first] & seeds[second])]


def keep(name, made):
    if write:
        run.save(name, made)
    return made


# %% [markdown]
# ## Stop each run early
# The learning rate is constant, so a snapshot is the run that would have stopped at that step. A hollow point is one
# whose *training loss* was still on the plateau. The height is its score on the real tasks.

# %%
means = snapshots.groupby(["family", "train_seed", "step"])["auc"].mean()
every_twin = [twins for corpus in TWINS.values() for twins in corpus if set(twins) & set(seeds.index)]

figure, _ = new_figure(len(every_twin), width=10, height=3.6, sharey=True)
for axes, twins in zip(figure.axes, every_twin, strict=True):
    for family, colour in zip(twins, ("C0", "C1"), strict=True):
        axes.plot([], color=colour, label=family)
        for seed in sorted(seeds.get(family, ())):
            curve = means[family, seed]
            fill = np.where(curve.index >= exits[family, seed], colour, "white")
            axes.plot(curve, color=colour, linewidth=1, zorder=1)
            axes.scatter(curve.index, curve, s=20, facecolors=fill, edgecolors=colour)
    axes.set_xlabel("step")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 1.12), ncols=2, frameon=False)
figure.axes[0].set_ylabel("mean ROC-AUC on the real tasks")
figure.suptitle("In order (blue) and shuffled (orange); one line a seed, hollow while on the plateau", size=10)
keep("plateau", figure)

# %% [markdown]
# ## Does the curriculum leave first?
# A *pair* is a curriculum and its shuffled twin, with one seed and one rate. The prediction holds if a one-sided sign
# test over the pairs gives p below 0.05. That takes at least five pairs.

# %%
rows = {}
for corpus in TWINS:
    steps = np.array([(exits[first, seed], exits[second, seed]) for first, second, seed in pairs_of(corpus)])
    if len(steps):
        ordered, shuffled = steps.T
        sooner, later = int((ordered < shuffled).sum()), int((ordered > shuffled).sum())
        p = binomtest(sooner, sooner + later, alternative="greater").pvalue if sooner + later else 1.0
        rows[corpus] = [len(steps), sooner, later, p, "holds" if p < 0.05 else "not shown"]
columns = ["pairs", "curriculum first", "shuffled first", "p", "prediction"]
order = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("corpus")
keep("plateau_order", Report("Which run of a pair left the plateau first.", order))

# %% [markdown]
# ## Does the gap come and go with the plateau?
# At each snapshot a pair is in one of four states. The explanation predicts the paper's gap while only the curriculum
# has left, and none while neither has, or once both have. As in [the verdicts](10_analysis.ipynb#Verdicts), there is a
# gap if ours is at least half the published one. The intervals draw tasks and pairs.

# %%
STATES = {
    (False, False): "neither",
    (True, False): "only the curriculum",
    (False, True): "only the shuffled",
    (True, True): "both",
}
# The verdict on the paper's gap that the explanation predicts in a state.
PREDICTED = {"neither": "not reproduced", "only the curriculum": "reproduced", "both": "not reproduced"}
contrasts = {(one.first, one.second): one for one in rules.CONTRASTS}
by_task = snapshots.set_index(["family", "train_seed", "step", "task"])["auc"].sort_index()


def compared(first, second, seed):
    """Both scores of a pair at each step and task, and which of the two had left the plateau by then."""
    rows = pd.DataFrame({"curriculum": by_task[first, seed], "shuffled": by_task[second, seed]}).reset_index()
    states = [STATES[step >= exits[first, seed], step >= exits[second, seed]] for step in rows["step"]]
    return rows.assign(state=states, pair=f"{first} {seed}")


def weigh(rows, state, bar):
    scores = rows.pivot_table(["curriculum", "shuffled"], "task", "pair")
    gap = (scores["curriculum"] - scores["shuffled"]).to_numpy()
    low, high = rules.bootstrap(gap)
    verdict = rules.judge(low, high, bar)
    if state not in PREDICTED:
        outcome = "none made"
    elif verdict == "inconclusive":
        outcome = verdict
    else:
        outcome = "holds" if verdict == PREDICTED[state] else "fails"
    levels = [scores[order].mean(axis=None) for order in ("curriculum", "shuffled")]
    return [gap.shape[1], *levels, gap.mean(), low, high, bar, outcome]


rows = []
for corpus, twins in TWINS.items():
    if pairs := pairs_of(corpus):
        in_state = dict(list(pd.concat(compared(*pair) for pair in pairs).groupby("state")))
        states = [state for state in STATES.values() if state in in_state]
        rows += [[corpus, state, *weigh(in_state[state], state, contrasts[twins[0]].bar)] for state in states]
columns = ["corpus", "has left", "pairs", "curriculum", "shuffled", "gap", "95% from", "95% to", "bar", "prediction"]
table = pd.DataFrame(rows, columns=columns).set_index(["corpus", "has left"])
keep("plateau_gap", Report("Mean ROC-AUC of twins after equal steps, by which had left the plateau.", table))

# %% [markdown]
# ## So does the explanation hold?

# %%
outcomes = pd.concat([order["prediction"], table["prediction"]])
outcomes = outcomes[outcomes != "none made"]
held, failed = (outcomes == "holds").sum(), (outcomes == "fails").sum()
undecided = len(outcomes) - held - failed
Prose(f"Of its {len(outcomes)} predictions, {held} held, {failed} failed, and this run leaves {undecided} undecided.")

# %% [markdown]
# Next: [predict from your own tables](20_predict.ipynb).
