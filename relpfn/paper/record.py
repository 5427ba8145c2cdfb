"""Write a profile's scores, losses, snapshots and `record.json`, family by family as each is done."""

import json
import platform
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import pandas as pd
import torch
from filelock import FileLock

from relpfn.model.backbone import choose_device, fast_arithmetic
from relpfn.model.checkpoint import read_header
from relpfn.paper.experiment import Experiment
from relpfn.paper.family import Family
from relpfn.paper.results import read_csv
from relpfn.storage import atomic

#: settings that say which runs to make, and change the scores of none
SELECTION = ("families", "train_seeds", "one_seed", "snapshots", "study", "must_learn")


class Circumstances(NamedTuple):
    date: str
    commit: str
    hardware: str
    arithmetic: str


def record_scores(experiment: Experiment, scores: pd.DataFrame, families: Sequence[Family] = ()) -> None:
    """Add `scores`, and the curves of `families`, to `tables/<profile>/`, in place of the same runs' earlier rows."""
    folder = experiment.root / "tables" / experiment.name
    runs = experiment.train(*families)
    losses, snapshots = experiment.losses(*families), experiment.snapshots(*families)
    with _open_record(experiment) as record:
        is_new = _merge(folder / "scores.csv", scores, ["family", "benchmark", "train_seed"])
        _merge(folder / "losses.csv", losses, ["family", "train_seed"])
        if len(snapshots):
            _merge(folder / "snapshots.csv", snapshots, ["family", "train_seed"])
        made_by_run = record.setdefault("made_by_run", {})
        for run in runs:
            family = run.family
            counts = (sum(family.corpus.stages[stage].count for stage in phase) for phase in family.phases.values())
            record["items_seen"][family.name] = dict(zip(family.phases, accumulate(counts), strict=True))
            if family.phases:
                name = f"{family.name}, seed {run.seed}"
                record["seconds_by_run"][name] = read_header(run.last_checkpoint)["record"]["seconds"]
                if is_new:  # unchanged scores keep the record of when they were made
                    made_by_run[name] = "; ".join(_circumstances(experiment))
        record |= _of_all_pieces(made_by_run.values())
        record["training_seconds"] = round(sum(record["seconds_by_run"].values()))


def add_run_seconds(experiment: Experiment, seconds: float) -> None:
    """A run that is made in pieces counts them all."""
    with _open_record(experiment) as record:
        record["run_seconds"] += round(seconds)


def hardware(device: str | None = None) -> str:
    processor = f"{joblib.cpu_count()} cores of {platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"
    return f"{processor}, {torch.cuda.get_device_name()}" if choose_device(device).type == "cuda" else processor


@contextmanager
def _open_record(experiment: Experiment) -> Iterator[dict[str, Any]]:
    """The record, to change. Scores of other settings or another suite are dropped, so that none are mixed."""
    folder = experiment.root / "tables" / experiment.name
    settings = json.loads(json.dumps(asdict(experiment.profile)))
    suite = Path(experiment.suite).name
    experiment.runs.mkdir(parents=True, exist_ok=True)
    with FileLock(experiment.runs / "record.lock"):
        path = folder / "record.json"
        record = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        earlier = record.get("settings", {})
        is_same_run = all(earlier.get(name) == value for name, value in settings.items() if name not in SELECTION)
        if not (is_same_run and record["suite"] == suite):
            record = {"profile": experiment.name, "suite": suite, **_circumstances(experiment)._asdict()}
            record |= {"run_seconds": 0, "training_seconds": 0, "seconds_by_run": {}, "items_seen": {}}
            for name in ("scores.csv", "losses.csv", "snapshots.csv"):
                (folder / name).unlink(missing_ok=True)
        record["settings"] = settings
        yield record
        _write(path, json.dumps(record, indent=1) + "\n")


def _merge(path: Path, new: pd.DataFrame, run: list[str]) -> bool:
    """Returns whether the file changed."""
    rows, before = new, ""
    if path.exists():
        old, before = read_csv(path), path.read_text(encoding="utf-8")
        is_replaced = old.set_index(run).index.isin(new.set_index(run).index)
        rows = pd.concat([part for part in (old[~is_replaced], new) if len(part)] or [new])
    text = rows.sort_values(run, kind="stable").to_csv(index=False, lineterminator="\n")
    _write(path, text)
    return bool(text != before)


def _circumstances(experiment: Experiment) -> Circumstances:
    with fast_arithmetic(experiment.device):
        precision = "bfloat16" if torch.is_autocast_enabled(experiment.device.type) else "float32"
    return Circumstances(
        date=datetime.now(UTC).date().isoformat(),
        commit=commit(experiment.root),
        hardware=hardware(str(experiment.device)),
        arithmetic=f"{precision}, PyTorch {torch.__version__}",
    )


def _of_all_pieces(made_by: Iterable[str]) -> dict[str, str]:
    """Every date, commit, machine and arithmetic among them, since a run may come from several machines."""
    pieces = pd.DataFrame([piece.split("; ") for piece in made_by], columns=Circumstances._fields)
    return {str(name): " | ".join(sorted(set(values))) for name, values in pieces.items() if len(values)}


def commit(root: Path) -> str:
    if not (root / ".git").exists():
        return "unknown"
    describe = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(describe, cwd=root, capture_output=True, text=True).stdout.strip()


def _write(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode())
