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
# # What does the synthetic data look like?
#
# The generator follows PluRel, in three stages: a schema, links between rows, and then each table's columns.
#
# ## A schema
# A random directed acyclic graph. Tables that nothing refers to are *activity* tables, long and timed (orange).
# The others are *entity* tables (blue).

# %% tags=["parameters"]
profile = "smoke"  # what this notebook trains
data = ""  # "official", "embedded" or a folder, in place of the profile's suite

# %%
import numpy as np
import pandas as pd

import relpfn
from relpfn.paper.experiment import Experiment
from relpfn.prior.plurel import Sizes
from relpfn.prior.plurel.links import sample_links
from relpfn.prior.plurel.root_nodes import sample_series
from relpfn.report import prior_figures

db = relpfn.sample_database(seed=4, sizes=Sizes(tables=(6, 6), columns=(6, 12)))
db.diagram()

# %% [markdown]
# ## Links
# Child and parent rows are cut into blocks, and those into smaller blocks. A child nearly always picks a parent in
# the matching block. Here there are two levels, of three blocks and then two.

# %%
links = sample_links(np.random.default_rng(0), children=3000, parents=600, blocks=np.array([[3, 3], [2, 2]]))
assert (links // 100 == np.arange(3000) // 500).mean() > 0.98
prior_figures.block_links(links)

# %% [markdown]
# ## Columns
# Each table has a causal graph of small random networks, which also listen to the parent rows. In an activity table
# a source node may be a time series with a trend and a cycle; in an entity table it is noise alone.

# %%
rng = np.random.default_rng(2)
prior_figures.series({"activity": sample_series(rng, 500, True), "entity": sample_series(rng, 500, False)})

# %% [markdown]
# ## After DFS
# DFS turns each column of a neighbouring table into several aggregates. These move together, which gives the blocks
# of correlated features that the paper takes to be the mark of relational data.

# %%
table = db.tables["table0"].df
rows = pd.DataFrame({"id": table["id"], "cutoff": pd.Timestamp("2030-01-01")})
features = relpfn.dfs(db, rows, entity="table0", time="cutoff", primitives="paper")
prior_figures.correlation_blocks(features.iloc[:, :150])

# %% [markdown]
# ## The corpus
# A task is a sample of rows with one column made binary: above its median, or one category against the rest.
# Relational tasks keep 30 DFS columns. The first call generates the corpus; later ones read it from `runs/`.

# %% tags=["nbval-ignore-output"]
experiment = Experiment(profile, data, root="..")
shapes = {stage: tasks.shape for kind in experiment.profile.corpora for stage, tasks in experiment.corpus(kind).items()}
assert shapes["TF07"][2] == 7 and shapes["SALT"][2] == 31
pd.DataFrame(shapes, index=["tasks", "rows", "columns with the target"]).T

# %% [markdown]
# Next: [train every family on it](02_training.ipynb).
