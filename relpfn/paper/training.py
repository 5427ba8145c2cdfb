"""Train one family with one seed, and set its loss beside that of a guess which ignores every column."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from relpfn.model.checkpoint import build, load_model, read_header
from relpfn.model.trainer import Batch, train
from relpfn.paper.cache import cache_key
from relpfn.paper.corpus import StoredStage
from relpfn.paper.family import Family, Schedule
from relpfn.storage import atomic
from relpfn.threads import one_thread


@dataclass(frozen=True)
class Training:
    """All that decides a run's weights, as values that a worker can be sent."""

    family: Family
    seed: int
    stages: Mapping[str, StoredStage]
    start: Path | Mapping[str, Any]  # a checkpoint, or the settings of a new backbone
    runs: Path
    snapshot_count: int = 0

    @property
    def folder(self) -> Path:
        family = self.family
        start = self.start.parts[-2:] if isinstance(self.start, Path) else self.start
        phases = {name: [self.stages[stage].key for stage in phase] for name, phase in family.phases.items()}
        settings = (family.padded, family.passes, family.optimiser, family.corpus.batch, self.seed)
        return self.runs / "models" / cache_key(start, phases, *settings, *self.snapshots)

    @property
    def checkpoints(self) -> dict[str, Path]:
        """Each phase's weights. A family without phases has those that it starts from."""
        if not self.family.phases and isinstance(self.start, Path):
            return {self.start.stem: self.start}
        return {name: self.folder / f"{name}.safetensors" for name in self.family.phases}

    @property
    def snapshots(self) -> dict[str, int]:
        """The names of further checkpoints, and their steps. Twins have the same."""
        steps = np.linspace(0, self.family.steps, self.snapshot_count + 1).round().astype(int)
        return {f"step-{step}": int(step) for step in steps if step > 0}

    @property
    def snapshot_files(self) -> dict[int, Path]:
        return {step: self.folder / f"{name}.safetensors" for name, step in self.snapshots.items()}

    @property
    def last_checkpoint(self) -> Path:
        return list(self.checkpoints.values())[-1]

    @property
    def is_due(self) -> bool:
        return bool(self.family.phases) and not (self.folder / "losses.csv").exists()

    def schedule(self) -> Schedule:
        return Schedule(self.family, {name: stage.load() for name, stage in self.stages.items()}, self.seed)

    @one_thread()
    def run(self, device: str | None) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):  # notebooks that run side by side may need the same weights
            if not self.is_due:
                return
            schedule, title = self.schedule(), f"Family {self.family.name}, seed {self.seed}, steps"
            start = self.start
            model = load_model(start) if isinstance(start, Path) else build("transformer", dict(start), self.seed)
            checkpoints = schedule.checkpoints | self.snapshots
            train(model, schedule.batch_at, checkpoints, self.family.optimiser, self.folder, device, title)
            with atomic(self.folder / "losses.csv") as temporary:
                _learning_curve(schedule, read_header(self.last_checkpoint)["record"]).to_csv(temporary, index=False)

    def losses(self) -> pd.DataFrame:
        curve = pd.read_csv(self.folder / "losses.csv")
        return curve.assign(family=self.family.name, train_seed=self.seed)[["family", "train_seed", *curve]]


def _learning_curve(schedule: Schedule, record: Mapping[str, Any]) -> pd.DataFrame:
    """Both losses, as means over the steps since the row before."""
    spans = np.array_split(np.arange(record["steps"]), len(record["loss"]))
    guesses = [np.mean([base_rate_loss(schedule.batch_at(step)) for step in span]) for span in spans]
    steps = [span[-1] + 1 for span in spans]
    return pd.DataFrame({"step": steps, "loss": record["loss"], "base_rate_loss": np.round(guesses, 4)})


def base_rate_loss(batch: Batch) -> float:
    """The queries' log loss when each gets its context's share of positives, by Laplace's rule."""
    context, queries = np.split(batch.target, [batch.context], axis=1)
    rate = (context.sum(1, keepdims=True) + 1) / (batch.context + 2)
    return float(-np.log(np.where(queries == 1, rate, 1 - rate)).mean())
