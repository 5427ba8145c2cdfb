# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How good are the shipped networks?
#
# Two kernel networks ship with relpfn, one for classes and one for numbers (`docs/model-card.md`). `make model` trains
# both on synthetic data alone, by the recipe in `params/model.yaml`. `make accuracy` scores them on real tasks.

# %% tags=["parameters"]
suite = "benchmarks"  # a file of tables/model/, written by `make accuracy`

# %%
import numpy as np
import pandas as pd
from scipy.stats import gmean

from relpfn import PFNRegressor
from relpfn.model.checkpoint import SHIPPED, read_header
from relpfn.paper.published import reference_scores
from relpfn.plotting import new_figure

# %% [markdown]
# ## Training
# Each checkpoint carries the record of its phases. They draw different tasks, so their training losses cannot be
# compared; their losses on the same held-out synthetic tasks can.

# %%
phases = {label: read_header(path)["record"]["phases"] for label, path in SHIPPED.items()}

figure, panels = new_figure(2, width=9, height=3)
for axes, (label, records), loss in zip(panels, phases.items(), ["log loss", "log of the pinball loss"], strict=True):
    ends = np.cumsum([record["steps"] for record in records])
    for end, record in zip(ends, records, strict=True):
        axes.plot(np.linspace(end - record["steps"], end, len(record["loss"])), record["loss"])
    axes.set(title=label.replace("_", "/"), xlabel="step; one colour a phase", ylabel=loss)
figure

# %%
pd.DataFrame(
    {"label": label, "phase": number, "steps": record["steps"]} | record["validation_loss"]
    for label, records in phases.items()
    for number, record in enumerate(records, 1)
).set_index(["label", "phase"])

# %% [markdown]
# ## What the numeric network answers
# A skewed label whose spread grows with its level. The network has never seen this function, and is not fitted to it:
# it reads the 600 points, and gives each new row's quantiles.

# %%
rng = np.random.default_rng(0)
x = rng.uniform(0, 6, (1600, 1))
y = np.exp(np.sin(x[:, 0]) + 0.15 * x[:, 0] + 0.3 * rng.normal(size=len(x)))
model = PFNRegressor().fit(x[:600], y[:600])

low, high = model.predict_quantiles(x[600:], [0.1, 0.9]).T
covered = np.mean((low <= y[600:]) & (y[600:] <= high))
assert 0.74 < covered < 0.86, covered

grid = np.linspace(0, 6, 200)[:, None]
figure, axes = new_figure()
axes.scatter(x[:600], y[:600], s=4, color="grey")
axes.fill_between(grid[:, 0], *model.predict_quantiles(grid, [0.1, 0.9]).T, alpha=0.3, label="80% interval")
axes.plot(grid, model.predict(grid), label="mean")
axes.set(xlabel="x", ylabel="y")
axes.legend()
figure

# %% [markdown]
# ## Real tasks
# Default settings throughout. The boosters get the same training rows and, on relational tasks, all of our features.
# A score is a mean over tasks. Errors are in each task's own units, so we take their ratio to the peer's.

# %%
scores = pd.read_csv(f"../tables/model/{suite}.csv")


def by_task(kind, metric):
    """A row for each task, and a column for each model."""
    return scores.query("kind == @kind and metric == @metric").pivot_table("value", "task", "model")


means = scores[scores["metric"].isin(["auc", "log_loss", "accuracy", "map", "coverage"])]
means.pivot_table("value", ["kind", "metric"], "model").round(4).astype(object).fillna("")

# %%
PEERS = {"table number": "CatBoost", "relational number": "LightGBM"}
ratios = {
    (kind, metric, peer): by_task(kind, metric)["relpfn"] / by_task(kind, metric)[peer]
    for kind, peer in PEERS.items()
    for metric in ("rmse", "mae")
}
pd.Series({key: gmean(ratio) for key, ratio in ratios.items()}).round(3).to_frame("our error over the peer's")

# %% [markdown]
# A mean hides where we lose. Each bar is one task, and those that point left are the peer's wins.

# %%
many_classes, relational = by_task("table classes", "log_loss"), by_task("relational yes/no", "auc")
gains = {
    "RMSE saved on CatBoost, %": 100 * (1 - ratios["table number", "rmse", "CatBoost"]),
    "MAE saved on LightGBM, %": 100 * (1 - ratios["relational number", "mae", "LightGBM"]),
    "log loss saved on CatBoost": many_classes["CatBoost"] - many_classes["relpfn"],
    "ROC-AUC gained on LightGBM": relational["relpfn"] - relational["LightGBM"],
}
figure, panels = new_figure(2, width=10, height=6.5, rows=2)
for axes, (name, gain) in zip(panels.flat, gains.items(), strict=True):
    gain = gain.sort_values()
    axes.barh(gain.index, gain, color=np.where(gain > 0, "C0", "C3"))
    axes.set_xlabel(name, size=9)
    axes.tick_params(labelsize=8)
    axes.locator_params("x", nbins=4)
figure

# %% [markdown]
# Rankings, as mean average precision, beside two baselines that need no model:

# %%
by_task("ranking", "map").round(4)

# %% [markdown]
# ## Beside RDB-PFN
# Its released weights were scored by other code, on the same 1,024 training rows (`docs/data.md`).

# %%
theirs = reference_scores().query("model == 'RDB-PFN (released)' and context == '1024' and protocol != 'frozen'")
theirs = theirs.assign(model="RDB-PFN" + (", " + theirs["features"] + " DFS").fillna(""))
theirs = theirs.pivot_table("auc", "task", "model")
kinds = ["table yes/no", "relational yes/no, 1024 rows"]
means = pd.DataFrame({kind: by_task(kind, "auc").join(theirs).mean() for kind in kinds})
means.round(4).astype(object).fillna("")

# %% [markdown]
# ## Time
# The slowest task of each kind, in seconds of processor time from reading its files to its predictions.

# %%
scores.query("metric == 'cpu_seconds'").pivot_table("value", "kind", "model", aggfunc="max").round(1).astype(
    object
).fillna("")

# %% [markdown]
# Next: [how fast it is](22_speed.ipynb).
