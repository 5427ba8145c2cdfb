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

# %% [markdown]
# ## The result
# Mean ROC-AUC at each context length.

# %%
from relpfn.paper.experiment import Experiment
from relpfn.report.results import Results
from relpfn.report.verdicts import claims_about, verdicts

recorded = Results.read(results, root="..")
recorded.summary("D", "E", "F")

# %%
verdicts(recorded, claims_about("E minus F"))

# %% [markdown]
# ## What it means
# E and F differ only in their starting weights. In the recorded run the gap is large because F never starts to learn,
# and E adds little to D. E has had more steps in all, so its gain shows that the warm-up is useful, not that single
# tables are better than as many more relational ones.
#
# ## Run it
# This trains and scores `profile`, or finds that done in `runs/`. The smoke profile only shows that the code runs.

# %% tags=["nbval-ignore-output"]
scores = Experiment(profile, data, root="..").run("E")
assert scores["auc"].dropna().between(0, 1).all()
scores.pivot_table("auc", ["family", "stage"], "context", sort=False).round(3)

# %% [markdown]
# Next: [Family F](08_family_f.ipynb).
