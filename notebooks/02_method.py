# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The whole method, on a toy
#
# Five steps take a database to a prediction, and teach the network that makes it. Here each is small enough to read.

# %% tags=["parameters"]
steps = 150  # of training, at the end

# %% [markdown]
# ## 1. A database
# Customers, and their orders. Each customer orders at a pace of their own.

# %%
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F

import relpfn
from relpfn.model.checkpoint import build
from relpfn.plotting import new_figure

rng = np.random.default_rng(0)
customers = pd.DataFrame({"customer_id": range(12), "age": rng.integers(20, 70, 12)})
buyer = np.repeat(range(12), rng.poisson(np.tile([1.5, 12], 6)))
day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 120, len(buyer)), "D")
orders = pd.DataFrame({"customer_id": buyer, "placed_at": day, "amount": rng.integers(5, 100, len(buyer))})
db = relpfn.Database({"customers": customers, "orders": orders})
db.diagram()

# %% [markdown]
# ## 2. DFS at a cutoff
# Stand on 1 April and ask who will order again. Deep Feature Synthesis walks from each customer along the links, and
# sums up the rows that it finds *before the cutoff*. The label comes from the rows after it.

# %%
cutoff = pd.Timestamp("2024-04-01")
rows = customers[["customer_id"]].assign(cutoff=cutoff)
features = relpfn.dfs(db, rows, entity="customers", time="cutoff", primitives="paper")
label = customers["customer_id"].isin(orders.loc[orders["placed_at"] >= cutoff, "customer_id"])

assert features["count(orders)"].sum() == (orders["placed_at"] < cutoff).sum()
features.assign(orders_again=label).round(1)

# %% [markdown]
# ## 3. A context
# A PFN is not fitted to this table. It *reads* it: the first eight rows with their labels are the **context**, and the
# last four, without, are the **queries**.

# %%
x = torch.tensor(features.to_numpy(), dtype=torch.float32)[None]  # (1 table, 12 rows, columns)
y = torch.tensor(label.to_numpy(), dtype=torch.float32)[None]  # (1 table, 12 rows)
y_context, y_query = y[:, :8], y[:, 8:]
tuple(x.shape), y_context.tolist()

# %% [markdown]
# ## 4. One forward pass
# Every cell becomes a token, and the label one more column, which for a query holds the context's mean. Each layer
# attends across the columns of a row, and then across the context rows of a column. The queries' label cells give the
# logits. This is the paper's network, much smaller and with random weights, so its answers mean nothing yet.

# %% tags=["nbval-ignore-output"]
model = build("transformer", {"width": 48, "heads": 1, "hidden": 48, "layers": 2, "head_start": True})
logits = model(x, y_context)  # (1 table, 4 queries)
assert logits.shape == y_query.shape
logits.sigmoid().detach()

# %% [markdown]
# ## 5. One training step
# The loss is the log loss of the queries, and a step lowers it. That is all that pretraining does.

# %% tags=["nbval-ignore-output"]
optimiser = torch.optim.AdamW(model.parameters(), lr=0.001)


def train_step(x, y, context):
    loss = F.binary_cross_entropy_with_logits(model(x, y[:, :context]), y[:, context:])
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


before = train_step(x, y, 8)
after = F.binary_cross_entropy_with_logits(model(x, y_context), y_query).item()
assert after < before
round(before, 3), round(after, 3)

# %% [markdown]
# More steps on this one table would only learn it by heart. So every step gets new synthetic tables, each with a rule
# of its own, and the one way left to lower the loss is to work the rule out from the context. Here the rule is a
# random line through two columns. Guessing scores 0.69.

# %% tags=["nbval-ignore-output"]
generator = torch.Generator().manual_seed(0)
losses = []
for _ in range(steps):
    tables = torch.randn(16, 48, 2, generator=generator)  # (tables, rows, columns)
    rules = torch.randn(16, 1, 2, generator=generator)
    losses.append(train_step(tables, ((tables * rules).sum(-1) > 0).float(), context=36))
assert np.mean(losses[-20:]) < 0.55, "it has learnt to read its context"

figure, axes = new_figure(height=2.8)
axes.plot(losses)
axes.axhline(np.log(2), color="grey", linestyle=":")
axes.set(xlabel="step", ylabel="loss on new tables")
figure

# %% [markdown]
# A network first predicts its context's share of positives, until it finds how to compare rows. This one had a head
# start and an easy rule. With ordinary random weights and PluRel's tables, that **base-rate plateau** lasts hundreds of
# steps, and the paper's question is whether the *order* of the tables matters.
#
# Next: [Family A](03_family_a.ipynb).
