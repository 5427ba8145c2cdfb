"""Prediction and generation, each beside its baseline."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.speed.timing import CHECKOUT, ONE_THREAD, PEERS, comparison, run_script, run_with, seconds
from relpfn.estimators.classifier import PFNClassifier
from relpfn.model.checkpoint import build
from relpfn.prior.plurel import sample_database, sample_table
from relpfn.threads import one_thread

TABLES, DATABASES = 110, 6
RELATIONAL_SCRIPT = PEERS / "relational_rows.py"


def compare_prediction() -> Iterator[dict[str, Any]]:
    """`PFNClassifier` fits and predicts, beside the paper's backbone at its published size."""
    transformer = build("transformer", {})
    for rows, columns in ((1024, 30), (128, 8), (2048, 40)):
        rng = np.random.default_rng(0)
        x = rng.standard_normal((2 * rows, columns), np.float32)
        y = x[:rows, 0] + rng.normal(size=rows) > 0
        ours = seconds(partial(_fit_and_predict, PFNClassifier(device="cpu"), x, y), 9)
        case, tensors = (
            f"{rows} + {rows} rows, {columns} columns",
            (torch.tensor(x)[None], torch.tensor(y).float()[None]),
        )
        with torch.no_grad():
            theirs = seconds(partial(transformer, *tensors), 3 if rows < 2048 else 1)
        yield comparison("prediction", case, ours, "our CellTransformer, float32", theirs)
        if rows == 1024:
            theirs = seconds(partial(_fit_and_predict, PFNClassifier(transformer, device="cpu"), x, y), 3)
            yield comparison("prediction", case, ours, "our CellTransformer, at the same precision", theirs)


def compare_relational(released: Path) -> Iterator[dict[str, Any]]:
    """Default settings on one core, features included: who will stop playing, in the baseball database."""
    ours, theirs = (run_with(checkout, RELATIONAL_SCRIPT, environment=ONE_THREAD) for checkout in (CHECKOUT, released))
    note = f"ROC-AUC {ours['auc']:.4f}, and {theirs['auc']:.4f} as released"
    yield comparison("relational fit", f"{ours['train']:,} rows", ours["fit"], "relpfn 0.1.0", theirs["fit"], note)
    yield comparison(
        "relational prediction", f"{ours['test']:,} rows", ours["predict"], "relpfn 0.1.0", theirs["predict"], note
    )


def compare_generation(python: Path) -> Iterator[dict[str, Any]]:
    theirs = run_script(python, PEERS / "plurel_peer.py", TABLES, DATABASES)
    if "error" in theirs:
        raise RuntimeError(f"plurel failed: {theirs['error']}")
    with one_thread():
        tables = seconds(lambda: [sample_table(seed, 7 + seed % 11) for seed in range(TABLES)], 1)
        started = time.perf_counter()
        cells = sum(table.df.size for seed in range(4 * DATABASES) for table in sample_database(seed).tables.values())
        databases = time.perf_counter() - started
    yield comparison("generation", "a 150-row table", tables / TABLES, "plurel", theirs["tables"] / TABLES)
    # Databases vary tenfold in size, so compare the time for a million cells.
    per_million = 1e6 * databases / cells, 1e6 * theirs["databases"] / theirs["cells"]
    yield comparison("generation", "default databases, a million cells", per_million[0], "plurel", per_million[1])


def _fit_and_predict(model: PFNClassifier, x: np.ndarray, y: np.ndarray) -> None:
    model.fit(x[: len(y)], y).predict_proba(x[len(y) :])
