"""Time a relational prediction with default settings, in whichever relpfn is on the path. Prints JSON."""

import json
import time

import pandas as pd
from sklearn.metrics import roc_auc_score

import relpfn

SCORED = 12_000

db = relpfn.load_lahman()
games = relpfn.Events("appearances", "365 days").count()
cutoffs = pd.date_range("1990-01-01", "2018-01-01", freq="YS")
rows = relpfn.make_labels(db, "players", games == 0, cutoffs, among=games > 0)
train, test = rows[rows["cutoff"] < "2008-01-01"], rows[rows["cutoff"] >= "2008-01-01"].head(SCORED)

started = time.perf_counter()
model = relpfn.RelationalClassifier(db, "players", time="cutoff").fit(train)
fitted = time.perf_counter()
chances = model.predict_proba(test.drop(columns="label"))[:, 1]
seconds = {"fit": fitted - started, "predict": time.perf_counter() - fitted}
print(json.dumps(seconds | {"train": len(train), "test": len(test), "auc": roc_auc_score(test["label"], chances)}))
