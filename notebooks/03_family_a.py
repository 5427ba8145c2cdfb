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
# # Family A: how far does a width curriculum get?
#
# From random weights, train on single tables of 7 columns, then 8, and so on up to 17. The paper reports a rise from
# 0.567 to 0.703 on 23 real tables, with a peak of 0.715 at 12 columns.

# %% tags=["parameters"]
profile = "smoke"  # what this notebook trains
data = ""  # "official", "embedded" or a folder, in place of the profile's suite
results = "recorded"  # the folder of tables/ whose scores are shown

# %% [markdown]
# ## The result
# Mean ROC-AUC at each context length.

# %%
from relpfn.paper.experiment import Experiment
from relpfn.report.figures import curriculum
from relpfn.report.results import Results
from relpfn.report.verdicts import claims_about, verdicts

recorded = Results.read(results, root="..")
recorded.summary("A", "random forest", "logistic regression")

# %%
curriculum(recorded, "single_table", "A", [])

# %%
verdicts(recorded, claims_about("A", "A minus published A"))

# %% [markdown]
# ## What it means
# In the recorded run A ends above the published level. The first interval is wide because some tasks are far easier
# than others; the second pairs that away.
#
# Each stage is both wider and *later*. A rising curve therefore cannot tell the value of order from the value of more
# steps: that takes the same steps in another order.
#
# ## Run it
# This trains and scores `profile`, or finds that done in `runs/`. The smoke profile only shows that the code runs.

# %% tags=["nbval-ignore-output"]
scores = Experiment(profile, data, root="..").run("A")
assert scores["auc"].dropna().between(0, 1).all()
scores.pivot_table("auc", ["family", "stage"], "context", sort=False).round(3)

# %% [markdown]
# Next: [Family B](04_family_b.ipynb).
