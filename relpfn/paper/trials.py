"""A trial is one predictor on one task. Its scores are kept under a hash of both, and become rows of `scores.csv`."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from relpfn.model.checkpoint import DEFAULT_WEIGHTS
from relpfn.paper.profile import Scoring
from relpfn.paper.suites.tasks import SuiteTask
from relpfn.storage import code_fingerprint, fingerprint


@dataclass(frozen=True)
class Predictor:
    """A family's checkpoint, or a reference model."""

    family: str
    checkpoint: Path | None = None
    train_seed: int = 0

    @property
    def stage(self) -> str:
        return self.checkpoint.stem if self.checkpoint else "all"

    @property
    def version(self) -> str:
        """Changes whenever the predictions may."""
        if self.checkpoint:
            return f"{self.checkpoint.parent.name}/{self.stage}"
        if self.family == "relpfn":
            weights = hashlib.sha256(DEFAULT_WEIGHTS.read_bytes()).hexdigest()
            return weights + code_fingerprint("estimators/*.py", "model/*.py")
        return self.family


class Trial:
    """`task` is the file that holds the entry as a matrix, or the reason why there is none."""

    def __init__(self, predictor: Predictor, entry: SuiteTask, task: Path | str, scoring: Scoring, runs: Path) -> None:
        if entry.benchmark == "single_table":  # the paper scores these at its longest context only
            scoring = replace(scoring, contexts=scoring.contexts[-1:])
        self.predictor, self.entry, self.task, self.scoring = predictor, entry, task, scoring
        self.result: Path | None = None
        if isinstance(task, Path):
            key = fingerprint(predictor.version, task.name, scoring, code_fingerprint("paper/evaluation.py"))
            self.result = runs / "scores" / f"{key}.json"

    @property
    def due(self) -> bool:
        return self.result is not None and not self.result.exists()

    @property
    def arguments(self) -> tuple[Any, ...]:
        """For `evaluation.score`."""
        return self.predictor.checkpoint or self.predictor.family, self.task, self.scoring, self.result

    def rows(self) -> list[dict[str, Any]]:
        labels = {
            "family": self.predictor.family,
            "stage": self.predictor.stage,
            "train_seed": self.predictor.train_seed,
            "benchmark": self.entry.benchmark,
            "task": self.entry.name,
        }
        if self.result is None:
            return [labels | {"context": size, "seed": 0, "note": self.task} for size in self.scoring.contexts]
        return [labels | row for row in json.loads(self.result.read_text())]
