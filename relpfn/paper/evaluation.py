"""Score predictors on a suite's tasks. Every predictor sees the same contexts and the same queries."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from relpfn.model.backbone import best_device, fast_arithmetic
from relpfn.model.checkpoint import load_model
from relpfn.paper.profile import Scoring
from relpfn.paper.suites.tasks import Flat, SuiteTask, split
from relpfn.storage import atomic, code_fingerprint, fingerprint
from relpfn.threads import one_thread

CODE = ("benchmarks/*.py", "features/*.py", "encoding.py")
REFERENCES = ("random forest", "logistic regression", "relpfn")


def prepare(entry: SuiteTask, runs: Path) -> Path | str:
    """The file that holds this task as a matrix, or the reason why the task cannot be run."""
    path = runs / "tasks" / f"{entry.name.replace('/', '.')}-{fingerprint(entry.version, code_fingerprint(*CODE))}.npz"
    if not path.exists():
        try:
            flat = entry.load().flatten()
        except Exception as error:  # a download can fail in many ways, and the other tasks should still run
            return f"not run: {type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
        with atomic(path) as temporary:
            np.savez(temporary, **flat._asdict())
    return path


@one_thread()
def score(predictor: Path | str, task: Path, scoring: Scoring, result: Path) -> None:
    """Write the ROC-AUC at each context size and seed. `predictor` is a checkpoint, or one of REFERENCES."""
    with np.load(task) as stored:
        flat = Flat(stored["x"], stored["y"], int(stored["train_rows"]))
    predict = _checkpoint(predictor) if isinstance(predictor, Path) else _reference(predictor)
    rows = []
    for size in scoring.contexts:
        for seed in range(scoring.seeds):
            context, queries = split(flat, size, scoring.queries, seed)
            ranking = predict(flat.x[context], flat.y[context], flat.x[queries])
            rows.append({"context": size, "seed": seed, "auc": round(roc_auc_score(flat.y[queries], ranking), 5)})
    with atomic(result) as temporary:
        temporary.write_text(json.dumps(rows))


Predict = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _checkpoint(path: Path) -> Predict:
    device = best_device()
    model = load_model(path).to(device)

    @torch.no_grad()
    def predict(x: np.ndarray, y: np.ndarray, queries: np.ndarray) -> np.ndarray:
        x_context, y_context, x_query = (torch.as_tensor(array, device=device)[None] for array in (x, y, queries))
        with fast_arithmetic(device):
            memory = model.encode(x_context, y_context)
            return torch.cat([model.decode(memory, part)[0] for part in x_query.split(512, 1)]).cpu().numpy()

    return predict


def _reference(name: str) -> Predict:
    estimator: Any
    if name == "random forest":
        estimator = RandomForestClassifier(200, min_samples_leaf=2, random_state=0)
    elif name == "logistic regression":
        estimator = make_pipeline(
            SimpleImputer(keep_empty_features=True), StandardScaler(), LogisticRegression(max_iter=2000)
        )
    else:
        from relpfn.estimators.classifier import PFNClassifier

        estimator = PFNClassifier()

    def predict(x: np.ndarray, y: np.ndarray, queries: np.ndarray) -> np.ndarray:
        if y.min() == y.max():
            return np.zeros(len(queries))
        return np.asarray(estimator.fit(x, y).predict_proba(queries)[:, 1])

    return predict
