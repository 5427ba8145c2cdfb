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
# # Who will churn?
#
# Linked tables and a question in, probabilities out, with no training and no feature engineering. By default this
# asks which baseball players will not play next season. To ask of your own tables:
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
output = "predictions.csv"  # or .parquet

# %% [markdown]
# ## The tables
# Check the keys and time columns: they decide what each feature may see. `db.save_schema()` writes them to a file
# that you can edit.

# %%
import relpfn
from relpfn.export import write_frame

db = relpfn.Database.read(source, schema or None) if source else relpfn.load_lahman(since=2000)
db

# %%
db.diagram()

# %% [markdown]
# ## The question
# At each of several past cutoffs, take those who were active in the window before it, and see what they did in the
# window after it.

# %%
window = relpfn.Events(events, horizon)
question = window.sum(amount) > threshold if amount else window.count() == 0
active = window.count() > 0
labels = relpfn.make_labels(db, entity, question, among=active)
labels.groupby(labels["cutoff"].dt.date)["label"].agg(rows="size", rate="mean").round(3)

# %% [markdown]
# ## Would it have worked?
# A backtest fits on the labels that were known by a cutoff, and predicts at that cutoff. The baseline is a decision
# tree of eight leaves on the same features.

# %% tags=["nbval-ignore-output"]
model = relpfn.RelationalClassifier(db, entity, time="cutoff")
past = relpfn.backtest(model, labels, periods=2)
assert source or (past.scores["relpfn ROC-AUC"] > past.scores["baseline ROC-AUC"]).all()
past.scores.round(3)

# %%
past.plot()

# %% [markdown]
# Points on the diagonal of the right-hand plot mean that the probabilities can be taken at face value.
#
# ## What does it go by?
# How far the probability moves, on average, when a feature is shuffled. Features that say the same thing share the
# credit.

# %% tags=["nbval-ignore-output"]
model.fit(labels)
model.feature_importances().head(10).round(3)

# %% [markdown]
# ## The predictions
# For everyone who is active as the data ends.

# %% tags=["nbval-ignore-output"]
rows = relpfn.make_rows(db, entity, among=active)
predictions = rows.assign(probability=model.predict_proba(rows)[:, 1]).sort_values("probability", ascending=False)
assert predictions["probability"].between(0, 1).all()
write_frame(predictions, output)
predictions.head()

# %% [markdown]
# `model.save(path)` keeps the fitted model, and `model.predict_proba(rows, db=newer)` uses it on a newer copy of the
# database.
#
# Next: [where the model comes from](21_default_model.ipynb).
