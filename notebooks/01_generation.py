# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What does the synthetic data look like?
#
# No model in the paper sees a real table before it is scored. This notebook looks at the generator, which follows
# PluRel in three stages (a schema, links between rows, each table's columns), and then makes the two corpora.

# %% tags=["parameters"]
profile = "smoke"  # the size of the corpora: a file in params/
data = ""  # "official", "embedded" or a folder, in place of the profile's suite
jobs = -1  # worker processes; -1 is one a core

# %% [markdown]
# ## A schema
# A random directed acyclic graph. Tables that nothing refers to are *activity* tables, long and timed (orange).
# The others are *entity* tables (blue).

# %%
import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list, linkage

import relpfn
from relpfn.paper.experiment import Experiment
from relpfn.plotting import new_figure
from relpfn.prior.plurel import Sizes
from relpfn.prior.plurel.links import sample_links
from relpfn.prior.plurel.root_nodes import sample_series

experiment = Experiment(profile, data, "..", jobs)
db = relpfn.sample_database(seed=4, sizes=Sizes(tables=(6, 6), columns=(6, 12)))
db.diagram()

# %% [markdown]
# ## Links
# Child and parent rows are cut into blocks, and those into smaller blocks. A child nearly always picks a parent in
# the matching block. Here there are two levels, of three blocks and then two.

# %%
links = sample_links(np.random.default_rng(0), children=3000, parents=600, blocks=np.array([[3, 3], [2, 2]]))
assert (links // 100 == np.arange(3000) // 500).mean() > 0.98

figure, axes = new_figure(width=5)
axes.scatter(np.arange(len(links)), links, s=2)
axes.set(xlabel="child row", ylabel="its parent row")
figure

# %% [markdown]
# ## Columns
# Each table has a causal graph of small random networks, which also listen to the parent rows. In an activity table
# a root of that graph may be a time series with a trend and a cycle; in an entity table it is noise alone.

# %%
rng = np.random.default_rng(2)
figure, panels = new_figure(2, width=9, height=2.6)
for axes, kind in zip(panels, ("activity", "entity"), strict=True):
    axes.plot(sample_series(rng, 500, is_activity=kind == "activity"), linewidth=0.8)
    axes.set(title=kind, xlabel="row")
figure

# %% [markdown]
# ## After DFS
# DFS turns each column of a neighbouring table into several aggregates. These move together, which gives the blocks
# of correlated features that the paper takes to be the mark of relational data.

# %%
rows = pd.DataFrame({"id": db.tables["table0"].df["id"], "cutoff": pd.Timestamp("2030-01-01")})
numbers = relpfn.dfs(db, rows, entity="table0", time="cutoff", primitives="paper").select_dtypes("number")
varying = numbers.loc[:, numbers.nunique() > 1].iloc[:, :120]
strength = varying.corr("spearman").abs().fillna(0).to_numpy()
alike_together = leaves_list(linkage(strength, "average", metric="cityblock"))

figure, axes = new_figure(width=5.2, height=4.2)
image = axes.imshow(strength[np.ix_(alike_together, alike_together)], vmin=0, vmax=1, cmap="Blues")
figure.colorbar(image, label="absolute rank correlation")
axes.set(xlabel="DFS feature", ylabel="DFS feature")
figure

# %% [markdown]
# ## The two corpora
# An *example* is a sample of rows in which one column has been made binary: above its median, or one category
# against the rest. A single table gives its other columns as features, and a database gives DFS columns.
#
# The profile lists the stages and their sizes, and these two functions say what is drawn for each. The cell is tagged
# `export`, so the family notebooks import it: change it, save, and they train on what you wrote.

# %% tags=["export"]
from dataclasses import replace

from relpfn.prior.plurel import REL_SALT, sample_database, sample_table
from relpfn.prior.plurel.examples import database_examples, table_examples


def from_a_table(rng, stage, rows):
    return table_examples(rng, sample_table(rng, stage.columns, rows))


def from_a_database(rng, stage, rows):
    schema = REL_SALT if stage.schema == "rel-salt" else None  # None draws a random one
    return database_examples(rng, sample_database(rng, stage.sizes, schema), rows, width=stage.columns - 1)


single = replace(experiment.profile.corpus("single"), generator=from_a_table)
relational = replace(experiment.profile.corpus("relational"), generator=from_a_database)

# %% [markdown]
# Now generate them, at this notebook's `profile`; the paper's sizes are in `params/paper.yaml`. `runs/` keeps each
# stage under its settings and its generator, so a second call only reads.

# %% tags=["nbval-ignore-output"]
shapes = {}
for corpus in (single, relational):
    for name, stored in experiment.generate(corpus).items():
        examples, stage = stored.load(), corpus.stages[name]
        assert examples.shape == (stage.count * corpus.targets, corpus.rows, stage.columns)
        assert (examples[..., -1].std(axis=1) > 0).all(), "every example has both classes"
        shapes[name] = (stage.count, *examples.shape)
pd.DataFrame(shapes, index=["tables or databases", "examples", "rows", "columns with the target"]).T

# %% [markdown]
# ## The real tasks
# The families are scored on these. Each is flattened once, by the same DFS. One that cannot be downloaded, or is too
# large for the machine, shows as not run here and in every table.

# %% tags=["nbval-ignore-output"]
matrices = experiment.matrices(retry=True)
status = [(task.benchmark, task.name, found if isinstance(found, str) else "ready") for task, found in matrices.items()]
assert any(found == "ready" for _, _, found in status), status
pd.DataFrame(status, columns=["benchmark", "task", "status"])

# %% [markdown]
# Next: [the whole method, on a toy](02_method.ipynb).
