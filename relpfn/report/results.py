"""A profile's results: `scores.csv`, `losses.csv`, and `record.json`, which says how they were made."""

import json
import platform
import subprocess
import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
import torch

from relpfn.model.backbone import best_device, fast_arithmetic
from relpfn.paper.experiment import Experiment
from relpfn.paper.families import FAMILIES
from relpfn.paper.learning import LOSS_COLUMNS, learning_curves
from relpfn.report.published import KEY, released_rdbpfn
from relpfn.storage import atomic


@dataclass(frozen=True)
class Results:
    name: str
    root: Path
    scores: pd.DataFrame
    record: dict[str, Any]

    @classmethod
    def read(cls, profile: str, root: str | Path = ".") -> "Results":
        folder = Path(root) / "tables" / profile
        if not (folder / "scores.csv").exists():
            raise FileNotFoundError(f"{folder} has no scores.csv. `make paper PROFILE={profile}` writes it.")
        record = json.loads((folder / "record.json").read_text(encoding="utf-8"))
        return cls(profile, Path(root), pd.read_csv(folder / "scores.csv", dtype={"task": str}), record)

    @property
    def profile(self) -> str:
        return str(self.record.get("profile", self.name))

    @cached_property
    def losses(self) -> pd.DataFrame:
        """Empty for a folder that holds scores alone."""
        path = self.root / "tables" / self.name / "losses.csv"
        return pd.read_csv(path) if path.exists() else pd.DataFrame(columns=LOSS_COLUMNS)

    @cached_property
    def per_task(self) -> pd.DataFrame:
        """Mean ROC-AUC over seeds: a row for each family, stage, benchmark and context, and a column for each task.

        The released RDB-PFN is among the rows if it was measured on every task of a benchmark.
        """
        parts = [self.scores]
        for benchmark, measured in released_rdbpfn().groupby("benchmark"):
            tasks = self.tasks(benchmark)
            if self.record["suite"] != "official" and tasks and set(tasks) <= set(measured["task"]):
                parts.append(measured[measured["task"].isin(tasks)])
        return pd.concat(parts).groupby([*KEY, "task"], sort=False)["auc"].mean().unstack("task", sort=False)

    def tasks(self, benchmark: str, run: bool = False) -> list[str]:
        """The benchmark's tasks; with `run`, only those that have scores."""
        rows = self.scores[self.scores["benchmark"] == benchmark]
        return list((rows.dropna(subset="auc") if run else rows)["task"].unique())

    def stages(self, family: str) -> list[str]:
        return list(self.scores.loc[self.scores["family"] == family, "stage"].unique())

    def summary(self, *families: str) -> pd.DataFrame:
        """Mean ROC-AUC of each stage at each context. Reference models are shown on the families' benchmarks."""
        rows = self.scores[self.scores["family"].isin(families)]
        if benchmarks := {FAMILIES[name].benchmark for name in families if name in FAMILIES}:
            rows = rows[rows["benchmark"].isin(benchmarks)]
        table = rows.pivot_table("auc", ["family", "stage", "benchmark"], "context", sort=False).sort_index(axis=1)
        return table.loc[[family for family in families if family in table.index]].round(3)


def record_results(experiment: Experiment) -> Results:
    """Run everything that is missing, and write the profile's scores, losses and record."""
    clock, started = experiment.runs / "seconds.txt", time.monotonic()
    earlier = float(clock.read_text()) if clock.exists() else 0.0
    try:
        scores = experiment.run().to_csv(index=False, lineterminator="\n")
    finally:  # a run that is interrupted and resumed counts all its pieces
        seconds = earlier + time.monotonic() - started
        _write(clock, str(seconds))
    folder = experiment.root / "tables" / experiment.name
    complete = all((folder / name).exists() for name in ("record.json", "losses.csv", "scores.csv"))
    # Unchanged scores keep their record, which says when they were made.
    if not complete or (folder / "scores.csv").read_bytes() != scores.encode():
        _write(folder / "record.json", json.dumps(_record(experiment, seconds), indent=1) + "\n")
        _write(folder / "losses.csv", learning_curves(experiment).to_csv(index=False, lineterminator="\n"))
        _write(folder / "scores.csv", scores)
    return Results.read(experiment.name, experiment.root)


def hardware() -> str:
    processor = f"{platform.machine()} ({torch.backends.cpu.get_cpu_capability()})"
    return f"{joblib.cpu_count()} cores of {processor}" + (
        f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    )


def _record(experiment: Experiment, seconds: float) -> dict[str, Any]:
    profile, device = experiment.profile, best_device()
    trained = [(name, seed) for name in profile.families if FAMILIES[name].corpus for seed in profile.seeds_of(name)]
    with fast_arithmetic(device):
        bfloat16 = torch.is_autocast_enabled(device.type)
    return {
        "profile": experiment.name,
        "suite": Path(experiment.suite).name,
        "date": datetime.now(UTC).date().isoformat(),
        "commit": _commit(experiment.root),
        "hardware": hardware(),
        "arithmetic": f"{'bfloat16' if bfloat16 else 'float32'}, PyTorch {torch.__version__}",
        "run_seconds": round(seconds),
        "training_seconds": round(sum(experiment.training_log(*run)["seconds"] for run in trained)),
        "settings": asdict(profile),
    }


def _commit(root: Path) -> str:
    if not (root / ".git").exists():
        return "unknown"
    describe = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(describe, cwd=root, capture_output=True, text=True).stdout.strip()


def _write(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode())
