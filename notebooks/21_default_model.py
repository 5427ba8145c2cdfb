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
# # The shipped model
#
# The default model is a kernel network (`docs/model-card.md`), trained on synthetic data alone by the recipe in
# `params/model.yaml`. `make model` trains it again and then runs this notebook.
#
# ## Training

# %% tags=["parameters"]
suite = "benchmarks"  # a file of tables/model/, written by `make accuracy`

# %%
import pandas as pd
from IPython.display import display

from benchmarks.accuracy import beside_references, summarise
from relpfn.model.checkpoint import read_header
from relpfn.report.figures import loss_curves

phases = {f"phase {number}": log for number, log in enumerate(read_header()["record"]["phases"], 1)}
loss_curves(phases)

# %% [markdown]
# The phases draw different tasks, so their training losses cannot be compared. Their losses on the same held-out
# synthetic tasks can. The last checkpoint is the one shipped.

# %%
pd.DataFrame({name: {"steps": log["steps"]} | log["validation_loss"] for name, log in phases.items()}).T

# %% [markdown]
# ## Accuracy on real tasks
# Default settings throughout. Gradient boosting gets the same training rows and, for relational tasks, all of our
# features. `most_seconds` is the slowest task: for relpfn, from reading the tables to the predictions.

# %%
scores = pd.read_csv(f"../tables/model/{suite}.csv")
summarise(scores)

# %% [markdown]
# Beside RDB-PFN's released weights and LightGBM, which were measured apart from this code on the same rows
# (`docs/data.md`):

# %%
per_task = beside_references(scores)
per_task.groupby(["benchmark", "training_rows"]).mean().T.round(4)

# %%
with pd.option_context("display.max_rows", None):
    display(per_task.round(3))

# %% [markdown]
# Next: [how fast it is](22_speed.ipynb).
