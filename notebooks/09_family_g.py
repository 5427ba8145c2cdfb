# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Family G: what does Rel-SALT add?
#
# Family C without its first stage, whose databases all have the schema of one real business system. The paper reports
# 0.624, which is 0.014 behind C.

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
# It has fewer steps than C, since nothing takes the place of that stage.

# %% tags=["export"]
from dataclasses import replace

C = experiment.notebook("05_family_c").C
G = replace(C, name="G", phases={name: stages for name, stages in C.phases.items() if name != "SALT"})
families = [G]

# %% [markdown]
# ## A batch
# One of those that G goes without. Rel-SALT has categories and no measures.

# %% tags=["nbval-ignore-output"]
shared.plot_batch(experiment.training(C).schedule().batch_at(0))

# %% [markdown]
# ## Train and score
# Stage by stage, as C is.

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
run.summary("C", "G")

# %%
shared.plot_learning(run.losses, ["C", "G"])

# %%
Prose(" ".join([shared.describe(run, "C"), shared.describe(run, "G"), shared.compare(run, "C", "G")]))

# %% [markdown]
# A gap could come from the schema, or merely from the extra steps.
#
# ## Try your own
# Rel-SALT last, in place of first.

# %% tags=["try-your-own", "nbval-skip"]
playground = Experiment("playground", root="..")
original = playground.families["G"]

mine = replace(original, name="mine", phases={**original.phases, "SALT": ["SALT"]})

shared.side_by_side(playground, original, mine)

# %% [markdown]
# Next: [the tables and the verdicts](10_analysis.ipynb).
