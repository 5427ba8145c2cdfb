"""A distilled model's speed beside the released estimator's, and its accuracy beside the model that it came from."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import mean_absolute_error, roc_auc_score

import relpfn
from benchmarks.accuracy.tasks import find_tasks
from benchmarks.speed.timing import CHECKOUT, ONE_THREAD, PEERS, comparison, run_with

ROWS = 100_000
RELEASED_ROWS = 5_000  # its time is proportional to the rows, and is scaled up
SCRIPT = PEERS / "churn_peer.py"


def compare_distilled(released: Path) -> Iterator[dict[str, Any]]:
    """Features and predictions for baseball players at past cutoffs, on one thread, with default settings."""
    ours = run_with(CHECKOUT, SCRIPT, ROWS, "distil", environment=ONE_THREAD)
    theirs = run_with(released, SCRIPT, RELEASED_ROWS, environment=ONE_THREAD)
    note = (
        f"{ROWS / ours['seconds']:,.0f} rows a second, after {ours['distil_seconds']:.0f} s of distilling; "
        f"ROC-AUC {ours['auc']:.3f} beside {theirs['auc']:.3f}; the peer's time is scaled from {RELEASED_ROWS:,} rows"
    )
    scaled = theirs["seconds"] * ROWS / RELEASED_ROWS
    yield comparison("distilled predictions", f"{ROWS:,} rows", ours["seconds"], "relpfn 0.1.0", scaled, note)


def score_distilled(data: str) -> Iterator[dict[str, Any]]:
    """ROC-AUC, or the MAE of the median, before and after `distil()`, on each relational task of `data`."""
    for task in find_tasks(data):
        if task.kind not in ("relational yes/no", "relational number"):
            continue
        split, is_number = task.load(), task.label == "number"
        kind: Any = relpfn.RelationalRegressor if is_number else relpfn.RelationalClassifier
        model = kind(split.db, **split.settings).fit(split.train, split.target)
        truth, scores = split.test[split.target], {}
        for name, one in (("model", model), ("distilled", model.distil())):
            if is_number:
                scores[name] = mean_absolute_error(truth, one.predict_quantiles(split.test, [0.5]))
            else:
                scores[name] = roc_auc_score(truth, one.predict_proba(split.test)[:, 1])
        yield {"task": task.name, "score": "MAE" if is_number else "ROC-AUC"} | scores


if __name__ == "__main__":
    table = pd.DataFrame(score_distilled(sys.argv[1] if len(sys.argv) > 1 else "embedded"))
    auc, mae = (table[table["score"] == score] for score in ("ROC-AUC", "MAE"))
    print(table.round(4).to_string(index=False))
    print(f"Mean change in ROC-AUC: {(auc['distilled'] - auc['model']).mean():+.4f}")
    print(f"Mean change in MAE: {(mae['distilled'] / mae['model'] - 1).mean():+.2%}")
