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
# # Tables, figures and verdicts
#
# Everything here is a pivot of one `scores.csv`. Columns and rows marked *published* are the paper's. This is the
# run that they stand beside:

# %% tags=["parameters"]
results = "recorded"  # a folder of tables/: a profile that you have run, or the recorded run

# %%
from relpfn.report.results import Results
from relpfn.report.write import build_report, write_report

run = Results.read(results, root="..")
tables, figures = build_report(run)
if results != "recorded":
    write_report(run)  # CSV, Markdown and LaTeX in tables/, and PNG in figures/
{name: value for name, value in run.record.items() if name != "settings"} | run.record["settings"]["backbone"]

# %% [markdown]
# ## Single tables: Families A and B

# %%
tables["table1"]

# %%
figures["single_curriculum"]

# %% [markdown]
# ## Relational tasks: Families C to G
# Our tasks and the paper's may differ. Only the columns over *shared* tasks compare like with like.

# %%
tables["table2"]

# %%
figures["relational_curriculum"]

# %%
tables["table3"]

# %%
tables["table4"]

# %%
figures["ablations"]

# %% [markdown]
# ## Did each run learn?
# A line that stays at zero is a model that predicts its context's base rate and makes no use of the columns. A
# comparison between two such models says nothing about their data.

# %%
figures["learning"]

# %% [markdown]
# ## Task by task
# An average can hide a model that is good on some tasks and worse than chance (red) on others.

# %%
figures["single_tasks"]

# %%
tables["table5"]

# %%
tables["table6"]

# %%
figures["relational_tasks"]

# %%
tables["table7"]

# %%
tables["table8"]

# %%
tables["table9"]

# %% [markdown]
# ## Verdicts
# A claim is **reproduced** if the whole interval lies at or above *holds from*, **not reproduced** if it lies wholly
# below, and **inconclusive** otherwise. A claimed gap holds from half its published size. With one training seed the
# interval covers the choice of tasks but not the luck of training.
#
# In the recorded run C, F and G stay on the zero line above, which decides its verdicts on claims 3 to 5.
# [With the paper's six targets a database](13_paper_subset.ipynb), C learns.

# %%
tables["verdicts"]

# %% [markdown]
# Next: [check the arithmetic](11_verification.ipynb).
