# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Family B: do the same tables fail all at once?
#
# Family B gets Family A's tables, optimiser and number of steps, in shuffled order. The paper reports a collapse to
# 0.541, and this is its headline.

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
# B is A with one phase. Tables of different widths cannot share a batch as they are, and the paper does not say what
# it did. **B** keeps each batch to one width. **B-padded** pads every table with zero columns, so batches mix widths.
#
# The others are controls: the curriculum backwards, and both orders at other rates or for longer. A profile says which
# of them it runs.

# %% tags=["export"]
from dataclasses import replace

A = experiment.notebook("03_family_a").A
B = replace(A, name="B", phases={"all": A.stages})
B_padded = replace(B, name="B-padded", padded=True)

rate = A.optimiser.rate
controls = [replace(A, name="A-reversed", phases=dict(reversed(A.phases.items())))]
for suffix, change in {"fast": {"rate": 2 * rate}, "slow": {"rate": rate / 2}, "3x": {"passes": 3}}.items():
    controls += [replace(family, name=f"{family.name}-{suffix}", **change) for family in (A, B)]
families = [B, B_padded, *controls]

# %% [markdown]
# ## A batch
# One of B-padded. The flat columns on the left are the padding.

# %% tags=["nbval-ignore-output"]
shared.plot_batch(experiment.training(B_padded).schedule().batch_at(0))

# %% [markdown]
# ## Train and score
# Those of the families that the profile names.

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
run.summary("A", *(family.name for family in families))

# %%
shared.plot_stages(run, "A", ["B", "B-padded"])

# %%
shared.plot_learning(run.losses, ["A", "B", "B-padded"])

# %%
sentences = [shared.describe(run, name) for name in ("A", "B", "B-padded")]
Prose(" ".join([*sentences, shared.compare(run, "A", "B"), "The published gap is 0.162."]))

# %% [markdown]
# A gap between A and B is due to order, and one between B and B-padded to padding. [The
# analysis](10_analysis.ipynb#Verdicts) puts an interval around each.
#
# ## Try your own
# Half a curriculum: the narrowest stage first, and then all the others at once.

# %% tags=["try-your-own", "nbval-skip"]
playground = Experiment("playground", root="..")
original = playground.families["B"]

narrowest, *others = original.stages
mine = replace(original, name="mine", phases={"warm-up": [narrowest], "rest": others})

shared.side_by_side(playground, original, mine)

# %% [markdown]
# Next: [Family C](05_family_c.ipynb).
