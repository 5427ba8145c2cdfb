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
# # Curriculum Matters, rerun
#
# A prior-data fitted network (PFN) is a small transformer that is trained once, on synthetic tables, and then
# predicts on real ones by reading their labelled rows as context. Deep Feature Synthesis (DFS) flattens a database
# into one such table.
#
# *Curriculum Matters* (Abolhasani and Ganapathy, 2026) reports that the **order** of the synthetic tables decides
# whether a PFN learns: narrow to wide gives 0.703 ROC-AUC, and the same tables all at once give 0.541 (published
# figures). These notebooks rebuild the experiments and test that claim and four others. For the answers alone, go to
# [the verdicts](10_analysis.ipynb#Verdicts), and [how they change with more training](13_paper_subset.ipynb).
#
# | Notebook | Question |
# |---|---|
# | [Generation](01_generation.ipynb) | What does the synthetic data look like? |
# | [Training](02_training.ipynb) | Train and score every family, in parallel |
# | [Family A](03_family_a.ipynb) | How far does a width curriculum get? |
# | [Family B](04_family_b.ipynb) | Do the same tables fail all at once? |
# | [Family C](05_family_c.ipynb) | Can PluRel databases teach relational prediction? |
# | [Family D](06_family_d.ipynb) | Are single tables enough for that? |
# | [Family E](07_family_e.ipynb), [F](08_family_f.ipynb) | What do the warm-up and relational order add? |
# | [Family G](09_family_g.ipynb) | What does Rel-SALT add? |
# | [Analysis](10_analysis.ipynb) | Tables 1-9, figures, and the verdicts |
# | [Verification](11_verification.ipynb) | Do the averages follow from the per-task figures? |
# | [Ordering](12_ordering.ipynb) | The headline claim, with more seeds and controls |
# | [Paper subset](13_paper_subset.ipynb) | Do the verdicts survive more seeds and more training? |
# | [Predict](20_predict.ipynb) | Who will churn, in your own tables? |
# | [Default model](21_default_model.ipynb) | How was the shipped model made, and how good is it? |
# | [Speed](22_speed.ipynb) | How fast is it beside its peers? |
#
# A **profile** in `params/` sets the size of a run. The notebooks *show* a recorded run at the paper's size, and
# *train* the tiny `smoke` profile, so that each opens quickly. `make paper PROFILE=...` runs them up to the
# verification with one profile for both.

# %% tags=["parameters"]
profile = "smoke"  # what this notebook trains
data = ""  # "official", "embedded" or a folder, in place of the profile's suite

# %%
import pandas as pd

from relpfn.paper.experiment import Experiment
from relpfn.paper.families import FAMILIES

experiment = Experiment(profile, data, root="..")
pd.DataFrame({name: vars(FAMILIES[name]) for name in experiment.profile.families}).T

# %% [markdown]
# Each family is one row of data in `relpfn/paper/families.py`. To try another, add a row there and name it under
# `families` in a profile. These are the tasks that this run scores on:

# %%
pd.DataFrame(experiment.entries)[["benchmark", "name"]]

# %% [markdown]
# Next: [what the synthetic data looks like](01_generation.ipynb).
