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

# %% tags=["nbval-ignore-output"]
from relpfn.paper.experiment import Experiment
from relpfn.report.results import Results
from relpfn.report.verdicts import claims_about, verdicts

scores = Experiment(profile, data, root="..").run("D")
assert scores["auc"].dropna().between(0, 1).all()
scores.pivot_table("auc", ["family", "stage"], "context", sort=False).round(3)

# %% [markdown]
# That is the mean ROC-AUC of `profile`, trained here or found in `runs/`. The smoke profile only shows that the code
# runs, so the rest of this page reads the scores in `results`.

# %%
recorded = Results.read(results, root="..")
recorded.summary("D", "C")

# %%
verdicts(recorded, claims_about("D minus C"))

# %% [markdown]
# "Nearly matches" is taken to mean no more than 0.02 behind. If it holds, DFS has turned the relational problem
# into an ordinary tabular one.
#
# Next: [Family E](07_family_e.ipynb).
