# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Family B: do the same tables fail all at once?
#
# Family B gets Family A's tables, optimiser and number of steps, in shuffled order. The paper reports a collapse to
# 0.541, and this is its headline.
#
# Tables of different widths cannot share a batch as they are. **B** keeps each batch to one width. **B-padded**, our
# control, pads every table with zero columns up to the widest, so that batches mix widths.

# %% tags=["parameters"]
profile = "smoke"  # what this notebook trains
data = ""  # "official", "embedded" or a folder, in place of the profile's suite
results = "recorded"  # the folder of tables/ whose scores are shown

# %% [markdown]
# ## The result
# Mean ROC-AUC at each context length.

# %%
from relpfn.paper.experiment import Experiment
from relpfn.report.figures import curriculum, learning
from relpfn.report.results import Results
from relpfn.report.verdicts import claims_about, verdicts

recorded = Results.read(results, root="..")
recorded.summary("A", "B", "B-padded")

# %%
curriculum(recorded, "single_table", "A", ["B", "B-padded"])

# %% [markdown]
# The training loss, against that of a guess which ignores every column.

# %%
learning(recorded, ["A", "B", "B-padded"])

# %%
verdicts(recorded, claims_about("A minus B", "A minus B-padded"))

# %% [markdown]
# ## What it means
# A gap between A and B is due to order, and one between B and B-padded to padding. The recorded run shows neither: A
# starts to learn a little sooner, and all three end level. [Ordering](12_ordering.ipynb) repeats the test with more
# seeds and controls.
#
# ## Run it
# This trains and scores `profile`, or finds that done in `runs/`. The smoke profile only shows that the code runs.

# %% tags=["nbval-ignore-output"]
scores = Experiment(profile, data, root="..").run("B", "B-padded")
assert scores["auc"].dropna().between(0, 1).all()
scores.pivot_table("auc", ["family", "stage"], "context", sort=False).round(3)

# %% [markdown]
# Next: [Family C](05_family_c.ipynb).
