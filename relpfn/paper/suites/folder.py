"""Tasks in a folder: `single_table/<task>.parquet`, and `relational/<database>/tasks/<task>/task.yaml`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from relpfn.data.database import Database
from relpfn.paper.suites.protocol import RelationalTask, SingleTask, SuiteTask
from relpfn.settings import Settings, read_settings
from relpfn.storage import fingerprint


@dataclass(frozen=True)
class TaskFile(Settings):
    entity_table: str
    entity_column: str
    target: str
    time_column: str | None = None
    frozen_at: str | None = None
    description: str = ""
    paper_task: str | None = None
    fidelity: str = ""


def folder_suite(folder: Path) -> list[SuiteTask]:
    entries = [
        SuiteTask("single_table", path.stem, partial(read_single, path), _version([path]))
        for path in sorted(folder.glob("single_table/*.parquet"))
    ]
    for path in sorted(folder.glob("relational/*/tasks/*/task.yaml")):
        task, database = path.parent, path.parents[2]
        entries.append(
            SuiteTask(
                "relational",
                f"{database.name}/{task.name}",
                partial(read_relational, task),
                _version(sorted(database.rglob("*"))),
            )
        )
    if not entries:
        raise FileNotFoundError(f"{folder} holds no single_table/*.parquet and no relational/*/tasks/*/task.yaml.")
    return entries


def read_single(path: Path) -> SingleTask:
    df = pd.read_parquet(path)
    return SingleTask(df.drop(columns="target"), df["target"])


def read_relational(folder: Path) -> RelationalTask:
    spec = read_settings(TaskFile, folder / "task.yaml")
    train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    db = Database.read(folder.parents[1], trusted=True)
    return RelationalTask(
        db, train, test, spec.entity_table, spec.entity_column, spec.time_column, spec.target, spec.frozen_at
    )


def _version(paths: list[Path]) -> str:
    return fingerprint([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.is_file()])
