"""Labels, `fit`, `distil()` and predictions for a shop in Parquet that is larger than memory.

    python -m benchmarks.speed.warehouse FOLDER 0.01 0.1 1

At scale 1 there are 2 million customers and 300 million orders. The orders are stored by time, as they arrive, so
every customer's are spread over all the files. Each scale's data is generated once, and kept in FOLDER.
"""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.speed.timing import peak_gb, run_script

CUSTOMERS, ORDERS = 2_000_000, 300_000_000
START, DAYS, DAY = np.datetime64("2022-01-01", "s"), 730, 86_400
DAYS_A_FILE = 10


def measure_warehouse(folder: Path, scales: Sequence[float] = (0.01, 0.1)) -> Iterator[dict[str, Any]]:
    """Seconds for each step and peak memory, each scale in a process of its own."""
    for scale in scales:
        shop = folder / f"scale-{scale:g}"
        if not (shop / "customers.parquet").exists():
            write_shop(shop, scale)
        yield {"scale": scale} | run_script(sys.executable, "-m", "benchmarks.speed.warehouse", "--run", shop)


def write_shop(folder: Path, scale: float) -> None:
    """Customers join, order at their own pace, and leave: sooner on the free plan."""
    rng, size = np.random.default_rng(0), round(CUSTOMERS * scale)
    paid, joined = rng.random(size) < 0.4, rng.integers(-DAYS, DAYS - 30, size).clip(0)
    leaves, pace = joined + 1 + rng.exponential(np.where(paid, 1500, 400)).astype(int), rng.gamma(1.5, 1, size)
    pace *= ORDERS * scale / (pace * (leaves.clip(max=DAYS) - joined)).sum()
    (folder / "orders").mkdir(parents=True, exist_ok=True)
    written = 0
    for first in range(0, DAYS, DAYS_A_FILE):
        start, stop = joined.clip(first) * DAY, leaves.clip(max=first + DAYS_A_FILE) * DAY
        who = np.repeat(np.arange(size), rng.poisson(pace * (stop - start).clip(0) / DAY))
        seconds = rng.integers(start[who], stop[who])
        order = np.argsort(seconds)
        orders = {
            "order_id": written + np.arange(len(who)),
            "customer_id": who[order],
            "placed_at": START + seconds[order],
            "amount": rng.lognormal(3, 1, len(who)).round(2),
            "channel": pa.array(["web", "app", "store"]).take(rng.integers(0, 3, len(who))),
        }
        pyarrow.parquet.write_table(pa.table(orders), folder / "orders" / f"part-{first:05}.parquet")
        written += len(who)
    customers = {
        "customer_id": np.arange(size),
        "signed_up": START + joined * DAY,
        "plan": np.where(paid, "paid", "free"),
    }
    pyarrow.parquet.write_table(pa.table(customers), folder / "customers.parquet")  # last, to mark the shop complete


def run(folder: Path) -> dict[str, Any]:
    """What an analyst would write, with every setting at its default."""
    from sklearn.metrics import roc_auc_score

    import relpfn

    seconds, clock = {}, time.perf_counter()

    def finish(step: str) -> None:
        nonlocal clock
        seconds[f"{step}_seconds"], clock = round(time.perf_counter() - clock, 1), time.perf_counter()
        print(step, seconds[f"{step}_seconds"], "s", peak_gb(), "GB", file=sys.stderr)

    db = relpfn.Database.read(folder)
    finish("read")
    orders = relpfn.Events("orders", "90 days").count()
    labels = relpfn.make_labels(db, "customers", orders == 0, among=orders > 0)
    finish("labels")
    is_last = labels["cutoff"] == labels["cutoff"].max()
    model = relpfn.RelationalClassifier(db, "customers", time="cutoff").fit(labels[~is_last])
    finish("fit")
    fast = model.distil()
    finish("distil")
    rows = relpfn.make_rows(db, "customers")
    rows["chance"] = fast.predict_proba(rows)[:, 1]
    finish("predict")
    held_out = labels[is_last].head(10_000)
    auc = roc_auc_score(held_out["label"], fast.predict_proba(held_out)[:, 1])
    sizes = {"orders": db.sizes["orders"], "labels": len(labels), "predictions": len(rows)}
    totals = {"total_seconds": round(sum(seconds.values()), 1), "cpu_seconds": round(time.process_time())}
    return sizes | seconds | totals | {"peak_gb": peak_gb(), "roc_auc": round(auc, 4)}


if __name__ == "__main__":
    if sys.argv[1] == "--run":
        print(json.dumps(run(Path(sys.argv[2]))))
    else:
        for result in measure_warehouse(Path(sys.argv[1]), [float(scale) for scale in sys.argv[2:]]):
            print(json.dumps(result), flush=True)
