"""Large jobs, each in its own process, for its own peak memory: `python -m benchmarks.speed.scale <job>`."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import relpfn
from benchmarks.speed.timing import peak_gb, run_script

YEAR = 365 * 86_400


def shop(children: int) -> tuple[dict[str, Any], pd.DataFrame]:
    """`children` orders and order lines in no order, and a thirtieth as many task rows, each with its own cutoff."""
    rng, start = np.random.default_rng(0), np.datetime64("2020-01-01", "s")
    customers, orders, rows = children // 60, children // 3, children // 30
    frames = {
        "customers": {"id": np.arange(customers), "age": rng.random(customers)},
        "orders": {
            "id": np.arange(orders),
            "customer": (customers * rng.random(orders) ** 2).astype(int),
            "at": start + rng.integers(3 * YEAR, size=orders),
            "amount": rng.random(orders),
        },
        "lines": {"order": rng.integers(orders, size=children - orders), "price": rng.random(children - orders)},
    }
    tables = {
        "customers": relpfn.Table(pd.DataFrame(frames["customers"], copy=False), "id"),
        "orders": relpfn.Table(pd.DataFrame(frames["orders"], copy=False), "id", {"customer": "customers"}, "at"),
        "lines": relpfn.Table(pd.DataFrame(frames["lines"], copy=False), None, {"order": "orders"}),
    }
    return tables, pd.DataFrame(
        {"id": rng.integers(customers, size=rows), "cutoff": start + rng.integers(YEAR, 3 * YEAR, rows)}
    )


def flatten(children: int) -> Callable[[], object]:
    tables, rows = shop(children)
    small, few = shop(3000)
    relpfn.dfs(relpfn.Database(small), few, "customers", time="cutoff")
    return lambda: relpfn.dfs(relpfn.Database(tables), rows, "customers", time="cutoff")


def predict(context: int, queries: int) -> Callable[[], object]:
    x = np.random.default_rng(0).standard_normal((max(context, queries), 30), np.float32)
    model = relpfn.PFNClassifier(context_size=context)
    return lambda: model.fit(x[:context], x[:context, :3].sum(1) > 0).predict_proba(x[:queries])


def first_prediction() -> Callable[[], object]:
    tables, rows = shop(30_000)
    model = relpfn.RelationalClassifier(relpfn.Database(tables), "customers", time="cutoff")
    return lambda: model.fit(rows, np.arange(len(rows)) % 2).predict_proba(rows)


FIRST = "a first relational prediction, with imports and compilation"
JOBS: dict[str, Callable[[], Callable[[], object]]] = {
    **{
        f"rich DFS, {n:,} child rows and {n // 30:,} task rows": partial(flatten, n)
        for n in (300_000, 3_000_000, 30_000_000)
    },
    **{f"{n:,} rows scored, context 1,024": partial(predict, 1024, n) for n in (100_000, 1_000_000)},
    "1,024 rows scored, context 16,384": partial(predict, 16_384, 1024),
    FIRST: first_prediction,
}


def measure_scale() -> Iterator[dict[str, Any]]:
    for job in JOBS:
        started = time.perf_counter()
        result = run_script(sys.executable, "-m", "benchmarks.speed.scale", job)
        yield {"job": job} | result | ({"seconds": round(time.perf_counter() - started, 2)} if job == FIRST else {})


def main(job: str) -> None:
    with TemporaryDirectory() as empty:
        if job == FIRST:
            os.environ["NUMBA_CACHE_DIR"] = empty
        work = JOBS[job]()
        started = time.perf_counter()
        work()
        seconds = time.perf_counter() - started
    print(json.dumps({"seconds": round(seconds, 2), "peak_gb": peak_gb()}))


if __name__ == "__main__":
    main(sys.argv[1])
