"""`fit` on very wide databases, beside the released commit. As a script, it times the relpfn that is on the path."""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import relpfn
from benchmarks.speed.timing import CHECKOUT, comparison, peak_gb, run_with

ENTITIES, EVENTS, COLUMNS = 1000, 5000, 60
EARLIER_TABLES = 3  # that each table links to, besides the entity
START = pd.Timestamp("2023-01-01")


def compare_wide(released: Path) -> Iterator[dict[str, Any]]:
    ours, theirs = (run_with(checkout, __file__, 10) for checkout in (CHECKOUT, released))
    widest = run_with(CHECKOUT, __file__, 40)
    note = (
        f"ROC-AUC {ours['auc']:.3f} against {theirs['auc']:.3f}. "
        f"40 tables: {widest['seconds']:.0f} s, {widest['gigabytes']:.1f} GB, ROC-AUC {widest['auc']:.3f}"
    )
    case = f"10 tables of {COLUMNS} columns, {ENTITIES:,} rows"
    yield comparison("fit on a wide database", case, ours["seconds"], "relpfn 0.1.0", theirs["seconds"], note)


def make_wide(count: int) -> tuple[dict[str, relpfn.Table], pd.DataFrame]:
    """Tables of noise, but for three columns that reflect the label; and labelled rows, twice as many as are fitted."""
    rng, size = np.random.default_rng(0), 2 * ENTITIES
    risk = rng.normal(size=size)
    tables = {"customers": relpfn.Table(pd.DataFrame({"id": np.arange(size)}), "id")}
    for number in range(count):
        df = pd.DataFrame(rng.normal(size=(EVENTS, COLUMNS))).add_prefix("x")
        df["id"], df["customer"] = np.arange(EVENTS), rng.integers(0, size, EVENTS)
        df["at"] = START + pd.to_timedelta(np.sort(rng.uniform(0, 700, EVENTS)), "D").round("s")
        if number in (0, count // 2, count - 1):
            df["x7"] += risk[df["customer"]]
        links = {f"to{other}": f"t{other}" for other in range(max(0, number - EARLIER_TABLES), number)}
        for key in links:
            df[key] = (rng.random(EVENTS) * np.arange(EVENTS)).astype(int)
        tables[f"t{number}"] = relpfn.Table(df, "id", {"customer": "customers"} | links, "at")
    label = risk + rng.normal(0, 0.5, size) > 0
    return tables, pd.DataFrame({"id": np.arange(size), "cutoff": START + pd.Timedelta(days=650), "label": label})


def time_fit(count: int) -> dict[str, float]:
    def fit(tables: dict[str, relpfn.Table], rows: pd.DataFrame) -> Any:
        return relpfn.RelationalClassifier(relpfn.Database(tables), "customers", time="cutoff").fit(rows[:ENTITIES])

    fit(*make_wide(2))  # loads the weights and the compiled loops
    tables, rows = make_wide(count)
    started = time.perf_counter()
    model = fit(tables, rows)
    seconds = time.perf_counter() - started
    auc = roc_auc_score(rows["label"][ENTITIES:], model.predict_proba(rows[ENTITIES:])[:, 1])
    return {"seconds": seconds, "gigabytes": peak_gb(), "auc": auc}


if __name__ == "__main__":
    print(json.dumps(time_fit(int(sys.argv[1]))))
