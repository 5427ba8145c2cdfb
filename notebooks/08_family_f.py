# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Family F: and with neither a warm-up nor an order?
#
# From random weights, train on all of Family C's examples at once. The paper reports 0.596, which is 0.024 behind E
# and 0.042 behind C.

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
# E without its start. It differs from E in the warm-up alone, and from C in the order alone.

# %% tags=["export"]
from dataclasses import replace

E = experiment.notebook("07_family_e").E
F = replace(E, name="F", starts_from=None)
families = [F]

# %% [markdown]
# ## A batch
# With one seed, it gets the very batches that E gets.

# %% tags=["nbval-ignore-output"]
shared.plot_batch(experiment.training(F).schedule().batch_at(0))

# %% [markdown]
# ## Train and score
# With as many steps as C and E.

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
run.summary("C", "E", "F")

# %%
shared.plot_stages(run, "C", ["E", "F"])

# %%
shared.plot_learning(run.losses, ["C", "E", "F"])

# %%
sentences = [shared.describe(run, name) for name in ("C", "E", "F")]
Prose(" ".join([*sentences, shared.compare(run, "E", "F"), shared.compare(run, "C", "F")]))

# %% [markdown]
# A gap to a model that is still on the plateau says that its run was too short. It says nothing about which data makes
# the better model.
#
# ## Try your own
# A higher learning rate, which may leave the plateau sooner, or never.

# %% tags=["try-your-own", "nbval-skip"]
playground = Experiment("playground", root="..")
original = playground.families["F"]

mine = replace(original, name="mine", rate=1.5 * original.optimiser.rate)

shared.side_by_side(playground, original, mine)

# %% [markdown]
# Next: [Family G](09_family_g.ipynb).
