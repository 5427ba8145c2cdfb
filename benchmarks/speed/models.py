"""Prediction, training and generation, each beside its baseline."""

import runpy
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.speed.timing import PEERS, comparison, run_script, seconds
from relpfn.estimators.classifier import PFNClassifier
from relpfn.model.checkpoint import build, load_model
from relpfn.model.trainer import Batch, Optimiser, train_step
from relpfn.prior.plurel import sample_database, sample_table
from relpfn.threads import one_thread

TABLES, DATABASES = 110, 6


def compare_prediction(prototype: Path | None) -> Iterator[dict[str, Any]]:
    """`prototype` is a Python file with plain `CellTransformer` and `KernelNet` modules to compare with."""
    name = "prototype transformer" if prototype else "our transformer, float32"
    baseline = (runpy.run_path(str(prototype))["CellTransformer"]() if prototype else build("transformer", {})).eval()
    for rows, columns in ((1024, 30), (128, 8), (2048, 50)):
        x, y, _ = _batch(1, 2 * rows, columns)
        ours = seconds(partial(_fit_and_predict, x[0], y[0, :rows]), 9)
        with torch.no_grad():
            theirs = seconds(partial(baseline, torch.tensor(x), torch.tensor(y[:, :rows])), 3 if rows < 2048 else 1)
        yield comparison("prediction", f"{rows} + {rows} rows, {columns} columns", ours, name, theirs)


def compare_training(prototype: Path) -> Iterator[dict[str, Any]]:
    """Our whole step beside the prototype's forward and backward pass in float32, its optimiser left out."""
    classes = runpy.run_path(str(prototype))
    transformer, kernel_net = build("transformer", {}), load_model().train()
    for name, model, optimiser, shape, context in (
        ("CellTransformer", transformer, "schedule_free", (8, 150, 12), 104),
        ("CellTransformer", transformer, "schedule_free", (8, 128, 30), 96),
        ("KernelNet", kernel_net, "muon", (16, 448, 20), 320),
        ("KernelNet", kernel_net, "muon", (6, 1152, 30), 1024),
    ):
        batch, baseline = _batch(*shape)._replace(context=context), classes[name]()
        ours = seconds(partial(train_step, model, Optimiser(optimiser, 1e-4).build(model), batch), 5)  # type: ignore[arg-type]
        theirs = seconds(partial(_forward_and_backward, baseline, batch), 3)
        sizes = [sum(p.numel() for p in m.parameters()) for m in (model, baseline)]
        case = f"{name}, {shape[0]} tables of {shape[1]} x {shape[2]}"
        yield comparison(
            "training step", case, ours, "prototype", theirs, f"parameters: ours {sizes[0]}, peer {sizes[1]}"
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


def _batch(tables: int, rows: int, columns: int) -> Batch:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((tables, rows, columns), np.float32)
    return Batch(x, (x[..., 0] + rng.normal(size=(tables, rows)) > 0).astype(np.float32), 0)


def _fit_and_predict(x: np.ndarray, y: np.ndarray) -> None:
    PFNClassifier(device="cpu").fit(x[: len(y)], y).predict_proba(x[len(y) :])


def _forward_and_backward(model: torch.nn.Module, batch: Batch) -> None:
    model(torch.tensor(batch.x), torch.tensor(batch.target[:, : batch.context])).sum().backward()
