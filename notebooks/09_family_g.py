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
# # Family G: what does Rel-SALT add?
#
# Family G is Family C without its first stage, the databases on an enterprise sales schema. The paper defines G twice;
# its other definition repeats Family F. It reports 0.624, against C's 0.638.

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
recorded.summary("G", "C")

# %%
verdicts(recorded, claims_about("C minus G"))

# %% [markdown]
# ## What it means
# Leaving out the stage also leaves out its steps, about a tenth of C's. A gap may be due to either. In the recorded
# run neither family starts to learn, so it cannot measure the value of Rel-SALT.
#
# ## Run it
# This trains and scores `profile`, or finds that done in `runs/`. The smoke profile only shows that the code runs.

# %% tags=["nbval-ignore-output"]
scores = Experiment(profile, data, root="..").run("G")
assert scores["auc"].dropna().between(0, 1).all()
scores.pivot_table("auc", ["family", "stage"], "context", sort=False).round(3)

# %% [markdown]
# Next: [the analysis](10_analysis.ipynb).
