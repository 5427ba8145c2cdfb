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
# # Family F: what does relational order add?
#
# Family F is Family C shuffled: the same tasks, optimiser and number of steps, from random weights. The paper reports
# 0.596 against C's 0.638, and gives no per-task figures; our Table 9 has them.

# %% tags=["parameters"]
profile = "smoke"  # what this notebook trains
data = ""  # "official", "embedded" or a folder, in place of the profile's suite
results = "recorded"  # the folder of tables/ whose scores are shown

# %% [markdown]
# ## The result
# Mean ROC-AUC at each context length.

# %%
from relpfn.paper.experiment import Experiment
from relpfn.report.figures import ablations, learning
from relpfn.report.results import Results
from relpfn.report.verdicts import claims_about, verdicts

recorded = Results.read(results, root="..")
recorded.summary("F", "C")

# %%
ablations(recorded, ["F", "E", "C"], "relational")

# %% [markdown]
# The training loss, against that of a guess which ignores every column:

# %%
learning(recorded, ["F", "E", "C"])

# %%
verdicts(recorded, claims_about("C minus F", "E minus C"))

# %% [markdown]
# ## What it means
# F has neither a warm-up nor an order, so it is the base from which both effects are measured. In the paper's own
# figures order adds more than the warm-up does, although its text says the opposite. In the recorded run neither C
# nor F starts to learn, so it cannot measure the value of order. That takes the `paper` profile's longer training.
#
# ## Run it
# This trains and scores `profile`, or finds that done in `runs/`. The smoke profile only shows that the code runs.

# %% tags=["nbval-ignore-output"]
scores = Experiment(profile, data, root="..").run("F")
assert scores["auc"].dropna().between(0, 1).all()
scores.pivot_table("auc", ["family", "stage"], "context", sort=False).round(3)

# %% [markdown]
# Next: [Family G](09_family_g.ipynb).
