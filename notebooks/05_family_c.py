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
# # Family C: can PluRel databases teach relational prediction?
#
# From random weights, train on DFS tasks from databases on the Rel-SALT schema, and then on random schemas of growing
# size. The paper reports 0.638 on 19 tasks, 88% of RDB-PFN's published 0.725.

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
recorded.summary("C", "random forest", "logistic regression")

# %%
curriculum(recorded, "relational", "C", [])

# %% [markdown]
# The training loss, against that of a guess which ignores every column:

# %%
learning(recorded, ["C"])

# %%
verdicts(recorded, claims_about("C minus RDB-PFN"))

# %% [markdown]
# ## What it means
# The verdict compares C with RDB-PFN's released weights on the same tasks. The two panels average different tasks
# unless the suite is the official one: compare their shapes, not their heights.
#
# The recorded run takes one target from each database, which is too few steps for C to start learning. The paper takes
# six, and [with six the verdict changes](13_paper_subset.ipynb).
#
# ## Run it
# This trains and scores `profile`, or finds that done in `runs/`. The smoke profile only shows that the code runs.

# %% tags=["nbval-ignore-output"]
scores = Experiment(profile, data, root="..").run("C")
assert scores["auc"].dropna().between(0, 1).all()
scores.pivot_table("auc", ["family", "stage"], "context", sort=False).round(3)

# %% [markdown]
# Next: [Family D](06_family_d.ipynb).
