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
# # Do the averages follow from the per-task figures?
#
# This is the paper's Appendix B, for its numbers and for ours. A disagreement beyond rounding stops the notebook, and
# with it `make paper`.
#
# ## The paper's headline averages

# %% tags=["parameters"]
results = "recorded"  # a folder of tables/: a profile that you have run, or the recorded run

# %%
from relpfn.report.results import Results
from relpfn.report.verification import check_ours, check_published, prose_against_tables

check_published()

# %% [markdown]
# Families F and G cannot be checked, since the paper gives only their averages.
#
# ## Ours
# The written Tables 1-4 are read back, and compared with plain means of `scores.csv`.

# %%
check_ours(Results.read(results, root=".."))

# %% [markdown]
# ## The paper's prose against its tables

# %%
prose_against_tables()

# %% [markdown]
# Next: [the headline claim, with more seeds](12_ordering.ipynb).
