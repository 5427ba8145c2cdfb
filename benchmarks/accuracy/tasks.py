"""The tasks of a benchmark folder, or of the data that ships inside packages, cut into training and test rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import yaml
from sklearn import datasets

from relpfn import Database, Events, load_lahman, make_labels
from relpfn.paper.suites import find_suite

Label = Literal["yes/no", "number", "classes", "ranking"]
TRAINING_ROWS, TEST_ROWS, SEEDS = 1024, 2000, (0, 1)
SINGLE_FOLDERS: dict[str, Label] = {"single_table": "yes/no", "regression": "number", "multiclass": "classes"}
RELATIONAL_FOLDERS: dict[str, tuple[str, Label]] = {
    "tasks": ("relational yes/no", "yes/no"),
    "regression": ("relational number", "number"),
    "pairs": ("pairs", "yes/no"),
    "ranking": ("ranking", "ranking"),
}
FEW_ROWS = f"relational yes/no, {TRAINING_ROWS} rows"


@dataclass(frozen=True)
class Split:
    """Rows with their label in the column `target`. With a database, `settings` are the estimator's."""

    train: pd.DataFrame
    test: pd.DataFrame
    target: str = "target"
    db: Database | None = None
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    kind: str
    name: str
    label: Label
    seed: int
    load: Callable[[], Split]


def find_tasks(data: str) -> list[Task]:
    """`data` is a benchmark folder, or "embedded"."""
    tasks = list(_embedded_tasks() if data == "embedded" else _folder_tasks(Path(data).expanduser()))
    if not tasks:
        raise FileNotFoundError(f"{data} holds no benchmark tasks. docs/model-card.md gives the layout.")
    return tasks


def _folder_tasks(root: Path) -> Iterator[Task]:
    for folder, label in SINGLE_FOLDERS.items():
        for path in sorted(root.glob(f"{folder}/*.parquet")):
            yield from _single_tasks(path.stem, label, partial(pd.read_parquet, path))
    for folder, (kind, label) in RELATIONAL_FOLDERS.items():
        for path in sorted(root.glob(f"relational/*/{folder}/*/task.yaml")):
            name, load = f"{path.parents[2].name}/{path.parent.name}", partial(_read_relational, path.parent)
            yield Task(kind, name, label, 0, load)
            if folder == "tasks":
                yield from (Task(FEW_ROWS, name, label, seed, partial(_few_rows, load, seed)) for seed in SEEDS)


def _embedded_tasks() -> Iterator[Task]:
    for entry in find_suite("embedded", Path()):
        if entry.benchmark == "single_table":
            yield from _single_tasks(entry.name, "yes/no", partial(_with_target, entry.load))
        else:
            yield Task("relational yes/no", entry.name, "yes/no", 0, partial(_from_suite, entry.load))
    yield from _single_tasks("diabetes", "number", lambda: datasets.load_diabetes(as_frame=True).frame)
    yield from _single_tasks("digits", "classes", lambda: datasets.load_digits(as_frame=True).frame)
    yield from _single_tasks("wine", "classes", lambda: datasets.load_wine(as_frame=True).frame)
    yield Task("relational number", "baseball/home-runs", "number", 0, _home_runs)


def _single_tasks(name: str, label: Label, read: Callable[[], pd.DataFrame]) -> Iterator[Task]:
    def load(seed: int) -> Split:
        table = read()
        order = np.random.default_rng(seed).permutation(len(table))
        train_rows = min(TRAINING_ROWS, 2 * len(order) // 3)
        return Split(table.iloc[order[:train_rows]], table.iloc[order[train_rows : train_rows + TEST_ROWS]])

    return (Task(f"table {label}", name, label, seed, partial(load, seed)) for seed in SEEDS)


def _read_relational(folder: Path) -> Split:
    """Each row is as of its own cutoff. No horizon is passed on, so earlier labels are not among the features."""
    spec = yaml.safe_load((folder / "task.yaml").read_text(encoding="utf-8"))
    db, test = Database.read(folder.parents[1]), pd.read_parquet(folder / "test.parquet")
    settings = {"entity": spec["entity_table"], "key": spec["entity_column"], "time": spec["time_column"]}
    if "item_table" in spec:
        settings |= {"items": spec["item_table"], "events": spec["events"], "horizon": spec["horizon"], "k": spec["k"]}
        return Split(test.iloc[:0], test, spec["target"], db, settings)
    links = spec.get("links", {})
    known_in_advance = test.columns.drop([spec["entity_column"], spec["time_column"], spec["target"], *links])
    settings |= {"links": links or None, "columns": list(known_in_advance)}
    return Split(pd.read_parquet(folder / "train.parquet"), test, spec["target"], db, settings)


def _few_rows(load: Callable[[], Split], seed: int) -> Split:
    """The samples on which the reference scores of RDB-PFN were measured."""
    split = load()
    pool = split.train.sample(min(len(split.train), 3000), random_state=0)
    train = pool.iloc[np.random.default_rng(seed).permutation(len(pool))[:TRAINING_ROWS]]
    return replace(split, train=train, test=split.test.sample(min(len(split.test), TEST_ROWS), random_state=0))


def _with_target(load: Callable[[], Any]) -> pd.DataFrame:
    task = load()
    return task.x.assign(target=task.y)


def _from_suite(load: Callable[[], Any]) -> Split:
    task = load()
    settings = {"entity": task.entity, "key": task.key, "time": task.time}
    return Split(task.train, task.test, task.target, load_lahman(), settings)


def _home_runs() -> Split:
    db, cutoffs = load_lahman(), pd.date_range("2000-01-01", "2018-01-01", freq="YS")
    active = Events("appearances", "365 days").count() > 0
    rows = make_labels(db, "players", Events("batting", "365 days").sum("HR"), cutoffs, among=active)
    is_test = rows["cutoff"] >= "2016-01-01"
    return Split(rows[~is_test], rows[is_test], "label", db, {"entity": "players", "time": "cutoff"})
