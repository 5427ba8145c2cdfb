# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How fast is it?
#
# `make speed` times relpfn and its peers one after another, and writes `tables/speed/`.
# `docs/speed.md` gives the method.

# %% tags=["parameters"]
folder = "../tables/speed"

# %%
import pandas as pd
from scipy.stats import gmean

from relpfn.plotting import new_figure

ratios = pd.read_csv(f"{folder}/ratios.csv")
print(ratios["hardware"].iloc[0])

figure, axes = new_figure(width=10, height=1 + 0.26 * len(ratios))
colours = [f"C{code}" for code in pd.factorize(ratios["work"])[0]]
labels = ratios["work"] + ": " + ratios["case"]
bars = axes.barh(ratios.index, ratios["ratio"], color=colours, log=True, tick_label=labels)
axes.bar_label(bars, [f" {row.ratio:g}x {row.peer}" for row in ratios.itertuples()], size=8)
axes.axvline(1, color="grey", linewidth=0.8)
axes.set(xlim=(0.2, 30 * ratios["ratio"].max()), xlabel="the peer's time over ours")
axes.tick_params(labelsize=8)
axes.invert_yaxis()
figure

# %%
ratios.groupby("work", sort=False)["ratio"].agg(geometric_mean=gmean, lowest="min").round(1)

# %% [markdown]
# DFS gains most when every row has its own cutoff: the peers join once for each cutoff, and relpfn sorts once. Where
# featuretools finished, its values were compared with ours:

# %%
pd.set_option("display.max_colwidth", None)
ratios[ratios["note"].str.contains("equal featuretools", na=False)].set_index("case")[["note"]]

# %% [markdown]
# ## At scale
# Ten times the rows should cost about ten times the time, and scoring more rows next to no more memory.

# %%
pd.read_csv(f"{folder}/scale.csv")[["job", "seconds", "peak_gb"]]

# %% [markdown]
# A shop in Parquet that stays on disk. At scale 1 it has 2 million customers and 300 million orders.

# %%
warehouse = pd.read_csv(f"{folder}/warehouse.csv", index_col="scale").drop(columns=["part", "commit", "hardware"])
warehouse.map("{:,}".format).T
