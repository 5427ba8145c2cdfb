# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Family C: can PluRel databases teach relational prediction?
#
# From random weights, train on DFS examples from databases on the Rel-SALT schema, and then on random schemas of
# growing size. The paper reports 0.638 on 19 tasks, 88% of RDB-PFN's published 0.725.

# %% tags=["parameters"]
profile = "smoke"  # the size at which this notebook trains: a file in params/
results = "paper"  # the run whose result is shown: a folder in tables/
data = ""  # "official", "embedded" or a folder, in place of the profile's suite
jobs = -1  # worker processes; -1 is one a core
seeds = []  # some of the profile's training seeds; empty is all
device = None  # None is a GPU if there is one

# %%
from relpfn.paper.experiment import Experiment
from relpfn.paper.record import record_scores
from relpfn.paper.report import Prose
from relpfn.paper.results import Results, summarise

experiment = Experiment(profile, data, "..", jobs, seeds, device)
shared = experiment.notebook("03_family_a")  # its plots and checks

# %% [markdown]
# ## The family
# As in A, each stage is a phase. Only the corpus and the tasks that it is scored on differ.

# %% tags=["export"]
from relpfn.paper.family import Family

relational = experiment.notebook("01_generation").relational
C = Family("C", "relational", relational, phases={stage: [stage] for stage in relational.stages})
families = [C]

# %% [markdown]
# ## A batch
# The last that it trains on. Aggregates of one column look alike, and a row with no children has gaps.

# %% tags=["nbval-ignore-output"]
schedule = experiment.training(C).schedule()
shared.plot_batch(schedule.batch_at(len(schedule.batches) - 1))

# %% [markdown]
# ## Train and score
# The real tasks are flattened by the same DFS, and keep all their columns.

# %% tags=["nbval-ignore-output"]
chosen = experiment.chosen(families)
scores = experiment.run(*chosen)
record_scores(experiment, scores, chosen)
shared.check_learning(experiment, chosen)
summarise(scores)

# %% [markdown]
# ## The result
# From here on the scores are those of `results`: by default the committed run at the paper's size, and under
# `make paper` the run that was just made.

# %%
run = Results.read(results, "..")
run.summary("C", *shared.references)

# %%
shared.plot_stages(run, "C")

# %%
shared.plot_learning(run.losses, ["C"])

# %%
Prose(shared.describe(run, "C"))

# %% [markdown]
# Unless the suite is the official one, the two panels average different tasks: compare their shapes, not their
# heights. [The analysis](10_analysis.ipynb#Verdicts) compares C with RDB-PFN's released weights on the same tasks.
#
# ## Try your own
# Another generator: every database has two tables, a parent with categories and its child. Any function of
# `(rng, stage, rows)` that yields examples will do.

# %% tags=["try-your-own", "nbval-skip"]
from dataclasses import replace

from relpfn.prior.plurel import TableSpec, sample_database
from relpfn.prior.plurel.examples import database_examples

playground = Experiment("playground", root="..")
original = playground.families["C"]


def from_a_pair(rng, stage, rows):
    child = TableSpec(numbers=2, categories=2, foreign_keys={"parent_id": "parent"}, is_activity=True)
    db = sample_database(rng, stage.sizes, {"parent": TableSpec(categories=4), "child": child})
    return database_examples(rng, db, rows, width=stage.columns - 1)


mine = replace(original, name="mine", corpus=replace(original.corpus, generator=from_a_pair))

shared.side_by_side(playground, original, mine)

# %% [markdown]
# Next: [Family D](06_family_d.ipynb).
