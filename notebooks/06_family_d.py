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
# # Family D: are single tables enough?
#
# Family D trains nothing. It takes Family A's last checkpoint, which has never seen a database, and scores it on
# the relational tasks after DFS. The paper reports 0.631, against 0.638 for Family C.

# %% tags=["parameters"]
profile = "smoke"  # what this notebook trains
data = ""  # "official", "embedded" or a folder, in place of the profile's suite
results = "recorded"  # the folder of tables/ whose scores are shown

# %% [markdown]
# ## The result
# Mean ROC-AUC at each context length.

# %%
from relpfn.paper.experiment import Experiment
from relpfn.report.results import Results
from relpfn.report.verdicts import claims_about, verdicts

recorded = Results.read(results, root="..")
recorded.summary("D", "C")

# %%
verdicts(recorded, claims_about("D minus C"))

# %% [markdown]
# ## What it means
# "Nearly matches" is taken to mean no more than 0.02 behind. If it holds, DFS has turned the relational problem
# into an ordinary tabular one. In the recorded run D wins only because C has not started to learn;
# [against a C that has](13_paper_subset.ipynb), the two are close.
#
# ## Run it
# This trains and scores `profile`, or finds that done in `runs/`. The smoke profile only shows that the code runs.

# %% tags=["nbval-ignore-output"]
scores = Experiment(profile, data, root="..").run("D")
assert scores["auc"].dropna().between(0, 1).all()
scores.pivot_table("auc", ["family", "stage"], "context", sort=False).round(3)

# %% [markdown]
# Next: [Family E](07_family_e.ipynb).
