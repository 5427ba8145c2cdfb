"""Time one DFS peer in its own environment: `python dfs_peer.py featuretools|fastdfs <job folder> <seconds allowed>`.

The folder holds `job.json` and Parquet files. The features go to `<peer>.parquet` there, and the timing to stdout.
"""

import json
import os
import signal
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import fastdfs
import featuretools as ft
import pandas as pd

PRIMITIVES = ["count", "mean", "min", "max", "mode"]


def run_featuretools(frames: dict[str, pd.DataFrame], rows: pd.DataFrame, job: dict[str, Any]) -> pd.DataFrame:
    entities = ft.EntitySet("db")
    for name, entry in job["schema"].items():
        types = dict.fromkeys(entry["categorical"], "Categorical") | dict.fromkeys(entry["foreign_keys"], "Integer")
        key = entry["primary_key"]
        entities.add_dataframe(
            frames[name], name, key or "row", types, make_index=not key, time_index=entry["time_column"]
        )
    for name, entry in job["schema"].items():
        for column, parent in entry["foreign_keys"].items():
            entities.add_relationship(parent, job["schema"][parent]["primary_key"], name, column)
    matrix, _ = ft.dfs(
        entityset=entities,
        target_dataframe_name=job["entity"],
        cutoff_time=rows.set_axis(["instance_id", "time"], axis=1),
        agg_primitives=PRIMITIVES,
        trans_primitives=[],
        max_depth=2,
        include_cutoff_time=False,
    )
    return matrix.reset_index(drop=True)


def run_fastdfs(frames: dict[str, pd.DataFrame], rows: pd.DataFrame, job: dict[str, Any]) -> pd.DataFrame:
    schema = job["schema"]
    keys = {name: entry["primary_key"] for name, entry in schema.items() if entry["primary_key"]}
    links = [(name, key, to, keys[to]) for name, entry in schema.items() for key, to in entry["foreign_keys"].items()]
    times = {name: entry["time_column"] for name, entry in schema.items() if entry["time_column"]}
    hints = {name: dict.fromkeys(entry["categorical"], "category") for name, entry in schema.items()}
    db = fastdfs.create_rdb(frames, "db", keys, links, times, hints)
    settings = {"max_depth": 3, "agg_primitives": PRIMITIVES}  # it counts the task's rows as a level
    mapping = {"key": f"{job['entity']}.{keys[job['entity']]}"}
    matrix = fastdfs.compute_dfs_features(db, rows, mapping, "cutoff", config_overrides=settings)
    return matrix.drop(columns=["key", "cutoff"])


def give_up(*_: object) -> None:
    print(json.dumps({"seconds": None}), flush=True)
    os._exit(0)


def main(peer: str, folder: Path, allowed: float) -> None:
    warnings.simplefilter("ignore")
    job = json.loads((folder / "job.json").read_text())
    frames = {name: pd.read_parquet(folder / "tables" / f"{name}.parquet") for name in job["schema"]}
    rows = pd.read_parquet(folder / "rows.parquet")
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, allowed)
    started = time.perf_counter()
    matrix = (run_featuretools if peer == "featuretools" else run_fastdfs)(frames, rows, job)
    seconds = time.perf_counter() - started
    signal.setitimer(signal.ITIMER_REAL, 0)
    matrix.to_parquet(folder / f"{peer}.parquet")
    print(json.dumps({"seconds": seconds, "features": matrix.shape[1]}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))
