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
# # Does order matter?
#
# The paper's headline is a gap of 16 points between a width curriculum (A) and the same tables shuffled (B). One run
# of each cannot settle that, so `make ordering` trains A, B, B-padded and a *reversed* curriculum with three seeds
# each, and A and B once more at half the learning rate and with three passes. It uses all 13,300 tables, on a
# **slim backbone** that starts from ordinary random weights.

# %% tags=["parameters"]
results = "ordering"

# %%
from relpfn.report.results import Results
from relpfn.report.write import build_report

run = Results.read(results, root="..")
tables, figures = build_report(run)
figures["ordering"]

# %%
tables["verdicts"]

# %% [markdown]
# The spread of the dots within a family is what training luck alone does. A gap between families means something only
# when it is larger than that. In the recorded study the dots fall into two groups: runs near 0.58 never left the
# base-rate plateau, and runs near 0.7 did. Order may change the odds of leaving it; three seeds cannot tell. No padded
# run left it. We cannot know how the authors batched their tables, so padding is a possible cause of their result and
# no more.
#
# Next: [more seeds and more training at the paper's size](13_paper_subset.ipynb).
