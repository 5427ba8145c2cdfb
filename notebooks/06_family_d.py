# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Family D: are single tables enough?
#
# Take Family A's last checkpoint, which has never seen a DFS column, and score it on the relational tasks. The paper
# reports 0.631, only 0.007 behind Family C.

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
shared = experiment.notebook("03_family_a")  # its plots and checks

# %% [markdown]
# ## The family
# It starts from A, and has no phases of its own.

# %% tags=["export"]
from relpfn.paper.family import Family

A = experiment.notebook("03_family_a").A
D = Family("D", "relational", A.corpus, phases={}, starts_from=A)
families = [D]

# %% [markdown]
# ## A batch
# The last that A trained on: the nearest that D has come to a database.

# %% tags=["nbval-ignore-output"]
schedule = experiment.training(A).schedule()
shared.plot_batch(schedule.batch_at(len(schedule.batches) - 1))

# %% [markdown]
# ## Train and score
# A's weights are trained if `runs/` lacks them. The reference models are scored on the relational tasks here too.

# %% tags=["nbval-ignore-output"]
import pandas as pd

scores = experiment.run(D)
if experiment.profile.must_learn and experiment.suite == "embedded":  # on other tasks, a low score may be no fault
    assert scores.loc[scores["context"] == scores["context"].max(), "auc"].mean() > 0.6, "D does not beat guessing"
scores = pd.concat([scores, experiment.score_classifiers(shared.references, "relational")])
record_scores(experiment, scores, [D])
summarise(scores)

# %% [markdown]
# ## The result
# From here on the scores are those of `results`: by default the committed run at the paper's size, and under
# `make paper` the run that was just made.

# %%
run = Results.read(results, "..")
run.summary("D", *shared.references)

# %% [markdown]
# Task by task, beside the random forest. D is the better one above the line.

# %%
from relpfn.plotting import new_figure

longest = run.scores.query("benchmark == 'relational' and context == context.max()")
by_task = longest.pivot_table("auc", "task", "family").reindex(columns=["random forest", "D"])
figure, axes = new_figure(width=4.2, height=4)
axes.axline((0.5, 0.5), slope=1, color="grey", linestyle=":")
axes.scatter(by_task["random forest"], by_task["D"])
axes.set(xlabel="ROC-AUC of the random forest", ylabel="ROC-AUC of D")
figure

# %%
Prose(" ".join([shared.describe(run, "D"), shared.describe(run, "C"), shared.compare(run, "D", "C")]))

# %% [markdown]
# After DFS a database *is* a single table, only a wide one with correlated columns. D measures how much of that a
# model has to have seen.
#
# ## Try your own
# Does it matter that the single tables came in order? Start from Family B in place of A.

# %% tags=["try-your-own", "nbval-skip"]
from dataclasses import replace

playground = Experiment("playground", root="..")
original = playground.families["D"]

mine = replace(original, name="mine", starts_from=playground.families["B"])

shared.side_by_side(playground, original, mine)

# %% [markdown]
# Next: [Family E](07_family_e.ipynb).
