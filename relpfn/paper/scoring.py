"""Score a checkpoint or a scikit-learn classifier on one task. All see the same contexts and the same queries."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from relpfn.model.backbone import Backbone, choose_device, fast_arithmetic
from relpfn.model.checkpoint import load_model
from relpfn.paper.cache import cache_key
from relpfn.paper.profile import Scoring
from relpfn.paper.suites.protocol import Flat, split
from relpfn.storage import atomic
from relpfn.threads import one_thread

QUERIES_AT_ONCE = 512


@dataclass(frozen=True)
class Predictor:
    labels: dict[str, Any]  # its family, stage and train_seed in `scores.csv`
    model: Any  # the path of a checkpoint, or a classifier
    key: str

    @classmethod
    def of_checkpoint(cls, family: str, train_seed: int, path: Path) -> "Predictor":
        return cls({"family": family, "stage": path.stem, "train_seed": train_seed}, path, "/".join(path.parts[-2:]))

    @classmethod
    @one_thread()
    def of_classifier(cls, name: str, classifier: Any) -> "Predictor":
        # Its answers to a small problem stand for its code and its weights.
        x = np.random.default_rng(0).normal(size=(48, 3))
        answers = _ask_classifier(classifier, x[:40], x[:40].sum(1) > 0, x[40:])
        return cls({"family": name, "stage": "all", "train_seed": 0}, classifier, cache_key(classifier, answers))


@dataclass(frozen=True)
class Trial:
    """One predictor on one task."""

    predictor: Predictor
    matrix: Path
    scoring: Scoring
    runs: Path

    @property
    def result(self) -> Path:
        scoring = self.scoring
        key = cache_key(self.predictor.key, self.matrix.name, scoring.contexts, scoring.seeds, scoring.queries)
        return self.runs / "scores" / f"{key}.json"

    @one_thread()
    def run(self, device: str | None) -> None:
        """Write the ROC-AUC at each context size and seed."""
        flat, model = Flat.load(self.matrix), self.predictor.model
        ask: Callable[..., np.ndarray] = partial(_ask_classifier, model)
        if isinstance(model, Path):
            ask = partial(_ask_backbone, _on_device(model, device))
        rows = []
        for size in self.scoring.contexts:
            for seed in range(self.scoring.seeds):
                context, queries = split(flat, size, self.scoring.queries, seed)
                auc = roc_auc_score(flat.y[queries], ask(flat.x[context], flat.y[context], flat.x[queries]))
                rows.append({"context": size, "seed": seed, "auc": round(auc, 5)})
        with atomic(self.result) as temporary:
            temporary.write_text(json.dumps(rows))

    def rows(self) -> list[dict[str, Any]]:
        return list(json.loads(self.result.read_text()))


@lru_cache(maxsize=1)
def _on_device(checkpoint: Path, device: str | None) -> Backbone:
    """Trials come checkpoint by checkpoint, and moving one to a GPU can take longer than scoring it."""
    return load_model(checkpoint).to(choose_device(device))


@torch.no_grad()
def _ask_backbone(model: Backbone, x: np.ndarray, y: np.ndarray, queries: np.ndarray) -> np.ndarray:
    device = next(model.parameters()).device
    x_context, y_context, x_query = (
        torch.as_tensor(array, dtype=torch.float32, device=device)[None] for array in (x, y, queries)
    )
    with fast_arithmetic(device):
        memory = model.encode(x_context, y_context)
        return torch.cat([model.decode(memory, part)[0] for part in x_query.split(QUERIES_AT_ONCE, 1)]).cpu().numpy()


def _ask_classifier(classifier: Any, x: np.ndarray, y: np.ndarray, queries: np.ndarray) -> np.ndarray:
    if y.min() == y.max():
        return np.zeros(len(queries))
    return np.asarray(clone(classifier).fit(x, y).predict_proba(queries)[:, 1])
