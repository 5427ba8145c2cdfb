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
# # How fast is it?
#
# `make speed` times relpfn and its peers one after another, in one run, and writes `tables/speed/`. `docs/speed.md`
# gives the method.

# %% tags=["parameters"]
folder = "../tables/speed"

# %%
import pandas as pd
from scipy.stats import gmean

from relpfn.report.figures import speed_ratios

ratios = pd.read_csv(f"{folder}/ratios.csv")
print(ratios["hardware"].iloc[0])
speed_ratios(ratios)

# %%
ratios.groupby("work", sort=False)["ratio"].agg(geometric_mean=gmean, lowest="min").round(1)

# %% [markdown]
# DFS gains most when every row has its own cutoff: the peers join once for each cutoff, and relpfn sorts once. Where
# featuretools finished, its values were compared with ours:

# %%
ratios.loc[ratios["note"].str.contains("equal", na=False), ["case", "note"]].to_numpy().tolist()

# %% [markdown]
# ## At scale
# Ten times the rows should cost about ten times the time and memory, and scoring more rows next to no more memory.

# %%
pd.read_csv(f"{folder}/scale.csv").drop(columns="hardware")
