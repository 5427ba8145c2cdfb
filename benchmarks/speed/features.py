"""DFS beside fastdfs and featuretools: the time from frames to features, and whether the values agree."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.speed.timing import PEERS, comparison, run_script, seconds
from relpfn.data.database import Database
from relpfn.data.table import Table
from relpfn.features.flatten import dfs
from relpfn.paper.suites.protocol import RelationalTask, SuiteTask

ROWS = 2000


def compare_dfs(entries: Sequence[SuiteTask], python: Path) -> Iterator[dict[str, Any]]:
    """The first task of each database. featuretools is stopped once it is slower than fastdfs."""
    firsts = {entry.name.split("/")[0]: entry for entry in reversed(entries) if entry.benchmark == "relational"}
    for name, entry in sorted(firsts.items()):
        task = entry.load()
        assert isinstance(task, RelationalTask)
        tables = _plain_tables(task.db)
        for case, rows in _cases(task).items():
            # Timed with the audit, as users get it. Compared without, since the peers read every value.
            ours = seconds(partial(_flatten, tables, rows, task.entity, trusted=False), 3)
            features = _flatten(tables, rows, task.entity, trusted=True)
            with TemporaryDirectory() as temporary:
                folder = _write_job(Path(temporary), tables, rows, task.entity)
                peers = {"fastdfs": run_script(python, PEERS / "dfs_peer.py", "fastdfs", folder, 600)}
                allowed = peers["fastdfs"].get("seconds") or 600
                peers["featuretools"] = run_script(python, PEERS / "dfs_peer.py", "featuretools", folder, allowed)
                agreement = _agreement(features, folder / "featuretools.parquet", tables)
            finished = {peer: result for peer, result in peers.items() if result.get("seconds")}
            if not finished:
                raise RuntimeError(f"No peer could flatten {name}: {peers}")
            best = min(finished, key=lambda peer: finished[peer]["seconds"])
            # Where the peer makes more features, it is charged only for as many as ours.
            theirs = finished[best]["seconds"] * min(1, features.shape[1] / finished[best]["features"])
            errors = [f"{peer}: {result['error']}" for peer, result in peers.items() if "error" in result]
            note = "; ".join(
                [f"features: ours {features.shape[1]}, peer {finished[best]['features']}", *agreement, *errors]
            )
            yield comparison("DFS", f"{name}, {case}", ours, best, theirs, note)


def _flatten(tables: dict[str, Table], rows: pd.DataFrame, entity: str, trusted: bool) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"):
        return dfs(Database(tables, trusted=trusted), rows, entity, "key", "cutoff", primitives="paper")


def _cases(task: RelationalTask) -> dict[str, pd.DataFrame]:
    rows = task.train[[task.key, task.time]].set_axis(["key", "cutoff"], axis=1).sample(frac=1, random_state=0)
    last = rows["cutoff"].max()
    few = rows.assign(cutoff=last + pd.to_timedelta(np.arange(len(rows)) % 3, "D")).drop_duplicates().head(ROWS)
    many = rows.head(ROWS)
    many = many.assign(cutoff=many["cutoff"] + pd.to_timedelta(np.arange(len(many)), "s"))
    return {"3 cutoffs": few.reset_index(drop=True), "a cutoff a row": many.reset_index(drop=True)}


def _plain_tables(db: Database) -> dict[str, Table]:
    """The peers refuse keys with gaps, so everyone gets -1 for a missing key."""
    tables = {}
    for name, table in db.tables.items():
        gaps = {
            key: table.df[key].fillna(-1).astype(int) for key in table.foreign_keys if table.df[key].dtype.kind in "if"
        }
        tables[name] = replace(table, df=table.df.assign(**gaps))
    return tables


def _write_job(folder: Path, tables: dict[str, Table], rows: pd.DataFrame, entity: str) -> Path:
    (folder / "tables").mkdir()
    for name, df in [*((f"tables/{name}", table.df) for name, table in tables.items()), ("rows", rows)]:
        stamps = {column: df[column].dt.as_unit("ns") for column in df.select_dtypes("datetime")}
        df.assign(**stamps).to_parquet(folder / f"{name}.parquet")
    (folder / "job.json").write_text(json.dumps({"entity": entity, "schema": {n: t.schema for n, t in tables.items()}}))
    return folder


def _agreement(ours: pd.DataFrame, path: Path, tables: dict[str, Table]) -> list[str]:
    """How many of the features that both name alike hold the same values."""
    if not path.exists():
        return []
    theirs = pd.read_parquet(path).rename(columns=str.lower)
    parents = {key: parent for table in tables.values() for key, parent in table.foreign_keys.items()}
    equal = []
    for name, values in ours.items():
        spelled = re.sub(r"(\w+)\.", lambda step: parents.get(step[1], step[1]) + ".", name).lower()
        # featuretools writes the aggregate of a parent's children as parent.MEAN(children.column).
        other = theirs.get(spelled, theirs.get(re.sub(r"^(\w+)\((\w+)\.", r"\2.\1(", spelled)))
        if other is not None and values.dtype == "category":
            equal.append(values.astype(object).fillna("").tolist() == other.astype(object).fillna("").tolist())
        elif other is not None:
            equal.append(np.allclose(values, other.astype(float), equal_nan=True))
    return [f"{sum(equal)} of {len(equal)} shared features equal featuretools'"]
