"""Time whichever relpfn is on the path, as it predicts who stops playing: `churn_peer.py ROWS [distil]`."""

import json
import sys
import time

import pandas as pd
from sklearn.metrics import roc_auc_score

import relpfn


def main(count: int, distil: bool) -> dict[str, float]:
    db, season = relpfn.load_lahman(), relpfn.Events("appearances", "365 days").count()
    labels = relpfn.make_labels(db, "players", season == 0, pd.date_range("2000", "2018", freq="YS"), season > 0)
    is_test = labels["cutoff"] >= "2016"
    model = relpfn.RelationalClassifier(db, "players", time="cutoff").fit(labels[~is_test])
    started = time.process_time()
    model = model.distil() if distil else model
    distil_seconds = time.process_time() - started
    auc = roc_auc_score(labels["label"][is_test], model.predict_proba(labels[is_test])[:, 1])
    rows = relpfn.make_rows(db, "players", pd.date_range("1990", "2018", freq="QS"), season > 0)
    rows = rows.sample(count, random_state=0).sort_index()
    started = time.process_time()
    model.predict_proba(rows)
    return {"seconds": time.process_time() - started, "distil_seconds": distil_seconds, "auc": auc}


if __name__ == "__main__":
    print(json.dumps(main(int(sys.argv[1]), "distil" in sys.argv[2:])))
