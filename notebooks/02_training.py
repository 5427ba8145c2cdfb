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
# # Train and score every family
#
# Families and seeds are independent jobs, so this notebook runs them all at once, a job to a core. Finished work is
# kept in `runs/<profile>/`: a second run redoes only what changed, and a killed one resumes. The family notebooks
# that follow find their work done.
#
# Without Jupyter, `python -m relpfn run <profile>` does the same.

# %% tags=["parameters"]
profile = "smoke"  # what this notebook trains
data = ""  # "official", "embedded" or a folder, in place of the profile's suite

# %% tags=["nbval-ignore-output"]
from relpfn.paper.experiment import Experiment
from relpfn.report.figures import learning
from relpfn.report.results import record_results

experiment = Experiment(profile, data, root="..")
run = record_results(experiment)
scores = run.scores
assert scores["auc"].dropna().between(0, 1).all()
scores.head()

# %% [markdown]
# That is `tables/<profile>/scores.csv`, of which every table and figure is a pivot. A task that could not be loaded
# has no score, and its reason is listed here:

# %%
scores.dropna(subset="note").groupby("task")["note"].first().to_dict()

# %% [markdown]
# A PFN first learns to predict the context's base rate, and stays on that plateau until it finds how to compare
# rows. That plateau is the zero line below. The smoke profile is far too short to leave it.

# %%
learning(run)

# %% [markdown]
# Next: [Family A](03_family_a.ipynb).
