# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Who, how much, and which?
#
# Linked tables and a question in, predictions out, with no feature engineering and nothing to tune. By default this
# asks three things about baseball players' next season: who will not play, in how many games, and for which club.
# To ask of your own tables:
#
# ```
# papermill notebooks/20_predict.ipynb churn.ipynb -k python3 -p source shop/ \
#     -p entity customers -p events orders -p horizon "90 days" -p output churn.csv
# ```

# %% tags=["parameters"]
source = ""  # a folder of CSV or Parquet files, a SQLite file or a SQLAlchemy URL; empty for the Lahman database
schema = ""  # a schema.yaml that overrules what is inferred
entity = "players"  # whom the question is about
events = "appearances"  # what they do
horizon = "365 days"  # how far the question looks ahead, and how recently they must have been active
amount = ""  # empty asks "no event at all?"; a column of `events` asks "more than `threshold` in all?"
threshold = 100
items = ""  # a table that `events` refers to, such as products, to ask "which?"
output = "predictions.csv"  # or .parquet; it gets the answers to the first question

# %% [markdown]
# ## The tables
# Check the keys and time columns: they decide what each feature may see. `db.audit()` gives the evidence, column by
# column, and `db.save_schema()` writes it all to a file that you can edit.

# %%
import pandas as pd

import relpfn
from relpfn.export import write_frame

db = relpfn.Database.read(source, schema or None) if source else relpfn.load_lahman(since=2000)
db

# %%
db.diagram()

# %% [markdown]
# ## Who?
# At each of several past cutoffs, take those who were active in the window before it, and see what they did in the
# window after it.

# %%
window = relpfn.Events(events, horizon)
question = window.sum(amount) > threshold if amount else window.count() == 0
active = window.count() > 0
labels = relpfn.make_labels(db, entity, question, among=active)
labels.groupby(labels["cutoff"].dt.date)["label"].agg(rows="size", rate="mean").round(3)

# %% [markdown]
# ### Would it have worked?
# A backtest fits on the labels that were known by a cutoff, and predicts at that cutoff. The baseline is a decision
# tree of eight leaves on the same features.

# %% tags=["nbval-ignore-output"]
model = relpfn.RelationalClassifier(db, entity, time="cutoff")
past = relpfn.backtest(model, labels, periods=2)
assert source or (past.scores["relpfn ROC-AUC"] > past.scores["baseline ROC-AUC"]).all()
past.scores.round(3).astype(object).T

# %%
past.plot()

# %% [markdown]
# Points on the diagonal of the right-hand plot mean that the probabilities can be taken at face value.
#
# ### The predictions, and why
# For everyone who is active as the data ends.

# %% tags=["nbval-ignore-output"]
rows = relpfn.make_rows(db, entity, among=active)
predictions = rows.assign(probability=model.fit(labels).predict_proba(rows)[:, 1])
assert source or abs(predictions["probability"].mean() - labels["label"].mean()) < 0.05
write_frame(predictions.sort_values("probability", ascending=False), output)

why = model.explain(rows)
predictions.join(why.reasons(2)).nlargest(5, "probability")

# %% [markdown]
# Each dot is a row, placed by how far one feature moved its prediction. Features that say the same thing share the
# credit.

# %%
why.plot()

# %% [markdown]
# ## How much?
# A measure with no comparison is a number. The baseline repeats the last period's value.

# %% tags=["nbval-ignore-output"]
column = amount if source else amount or "G_all"  # games played
amounts = relpfn.make_labels(db, entity, window.sum(column) if column else window.count(), among=active)
regressor = relpfn.RelationalRegressor(db, entity, time="cutoff")
past = relpfn.backtest(regressor, amounts, periods=1)
assert source or (past.scores["relpfn MAE"] < past.scores["baseline MAE"]).all()
past.scores.round(2).astype(object).T

# %%
past.plot()

# %% [markdown]
# Besides the mean, there is a range that should hold four answers in five. The backtest above gives the share that it
# did hold, which can be lower when one period differs from the last, and higher when many answers are zero.

# %% tags=["nbval-ignore-output"]
low, high = regressor.fit(amounts).predict_quantiles(rows, [0.1, 0.9]).T
forecast = rows.assign(mean=regressor.predict(rows), low=low, high=high)
assert source or forecast["mean"].corr(predictions["probability"]) < -0.5  # who may well leave, plays little
forecast.head().round({"mean": 1, "low": 1, "high": 1})

# %% [markdown]
# ## Which?
# A ranker needs a table of items that last. Lahman's `teams` has a row for each club and season, so we make one of
# clubs. The baselines list each entity's own past items, and the most popular ones.

# %%
if not source:
    played = db.tables[events].df.assign(club=lambda df: df["team_season"].str[:-4])
    tables = {
        entity: db.tables[entity],
        "clubs": relpfn.Table(played[["club"]].drop_duplicates(), "club"),
        events: relpfn.Table(played, None, {"player_id": entity, "club": "clubs"}, "date"),
    }
    db, items = relpfn.Database(tables), "clubs"

# %% tags=["nbval-ignore-output"]
scores, recommended = pd.DataFrame(), pd.DataFrame()
if items:
    ranker = relpfn.RelationalRanker(db, entity, items, events, horizon)
    scores = relpfn.backtest(ranker, periods=2, k=3).scores
    assert source or (scores["relpfn MAP"] > scores[["own history MAP", "best-sellers MAP"]].max(axis=1)).all()
    recommended = ranker.fit().recommend(rows, k=3)
scores.round(3).astype(object).T

# %% tags=["nbval-ignore-output"]
recommended.head(6)

# %% [markdown]
# `model.save(path)` keeps a fitted model, and `model.predict_proba(rows, db=newer)` uses it on a newer copy of the
# database. For a nightly job there is [the `relpfn` command](../docs/command.md).
#
# Next: [where the model comes from](21_default_model.ipynb).
