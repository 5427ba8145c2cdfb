# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Family E: what does a single-table warm-up add?
#
# Start from Family A's last checkpoint, and train on all of Family C's examples at once. The paper reports 0.620.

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
# C with one phase, and another start.

# %% tags=["export"]
from dataclasses import replace

A, C = experiment.notebook("03_family_a").A, experiment.notebook("05_family_c").C
E = replace(C, name="E", phases={"all": C.stages}, starts_from=A)
families = [E]

# %% [markdown]
# ## A batch
# Its examples come from any of the stages.

# %% tags=["nbval-ignore-output"]
shared.plot_batch(experiment.training(E).schedule().batch_at(0))

# %% [markdown]
# ## Train and score
# A's weights are trained first, if `runs/` lacks them.

# %% tags=["nbval-ignore-output"]
chosen = experiment.chosen(families)
scores = experiment.run(*chosen)
record_scores(experiment, scores, chosen)
shared.check_learning(experiment, chosen)
summarise(scores)

# %% [markdown]
# ## The result
# From here on the scores are those of `results`: by default the committed run at the paper's size, and under
# `make paper` the run that was just made.

# %%
run = Results.read(results, "..")
run.summary("D", "E")

# %%
shared.plot_learning(run.losses, ["E"])

# %%
Prose(f"{shared.describe(run, 'E')} {shared.compare(run, 'E', 'D')}")

# %% [markdown]
# D is E before its first step, so the gap between them is what the relational examples add. What the *warm-up* adds
# takes the same examples without it, which is [Family F](08_family_f.ipynb).
#
# ## Try your own
# The warm-up and the relational curriculum together, which the paper does not try.

# %% tags=["try-your-own", "nbval-skip"]
playground = Experiment("playground", root="..")
original = playground.families["E"]

mine = replace(original, name="mine", phases=playground.families["C"].phases)

shared.side_by_side(playground, original, mine)

# %% [markdown]
# Next: [Family F](08_family_f.ipynb).
