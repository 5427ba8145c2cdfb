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
# # Do the verdicts survive more seeds and more training?
#
# The [recorded run](10_analysis.ipynb) has one training seed, and takes one target from each database where the paper
# takes six. The `paper-subset` profile is the part of the `paper` profile that two cores can afford: on the paper's
# backbone, three seeds of A and B, and one of C with all six targets.
# `python -m relpfn run paper-subset --data <folder>` makes it.

# %% tags=["parameters"]
results = "paper-subset"

# %%
from relpfn.report.results import Results
from relpfn.report.write import build_report

run = Results.read(results, root="..")
tables, figures = build_report(run)
run.scores.pivot_table("auc", ["benchmark", "family"], "train_seed").round(3)

# %%
figures["learning"]

# %%
tables["verdicts"]

# %% [markdown]
# Every run leaves the zero line, at a step that differs much from seed to seed. The curriculum tends to leave it
# sooner, but A and B end level. A shorter run could stop between the two and show a gap.
#
# C leaves it at about the step where the one-target run ends. It then comes close to RDB-PFN, and D comes close to C,
# though 14 tasks and one seed of C cannot confirm that D is within 0.02.
#
# Next: [predict on your own tables](20_predict.ipynb).
