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
# # Family E: what does a warm-up add?
#
# Family E starts from Family A's last checkpoint and trains on the whole relational corpus, shuffled. The paper
# reports 0.620: above Family F, which lacks the warm-up, but below D, which stops after it.

# %% tags=["parameters"]
profile = "smoke"  # what this notebook trains
data = ""  # "official", "embedded" or a folder, in place of the profile's suite
results = "recorded"  # the folder of tables/ whose scores are shown

# %% tags=["nbval-ignore-output"]
from relpfn.paper.experiment import Experiment
from relpfn.report.results import Results
from relpfn.report.verdicts import claims_about, verdicts

scores = Experiment(profile, data, root="..").run("E")
assert scores["auc"].dropna().between(0, 1).all()
scores.pivot_table("auc", ["family", "stage"], "context", sort=False).round(3)

# %% [markdown]
# That is the mean ROC-AUC of `profile`, trained here or found in `runs/`. The smoke profile only shows that the code
# runs, so the rest of this page reads the scores in `results`.

# %%
recorded = Results.read(results, root="..")
recorded.summary("D", "E", "F")

# %%
verdicts(recorded, claims_about("E minus F"))

# %% [markdown]
# E and F differ only in their starting weights. E has also had more steps in all, so a gain shows that the warm-up is
# useful, not that single tables are better than as many more relational ones.
#
# Next: [Family F](08_family_f.ipynb).
