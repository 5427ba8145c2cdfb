"""A training step of the paper's backbone, beside the release's. As a script, it times the relpfn on its path."""

import json
import time
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

#: a batch's tables, rows and columns, and the lengths of context that it is timed with
CASES = {"relational examples": (8, 128, 30, (64, 88, 112)), "single tables": (8, 150, 11, (80, 104, 128))}
#: as `make paper` trains
ENVIRONMENT = ("MALLOC_TRIM_THRESHOLD_=1000000000", "MALLOC_MMAP_THRESHOLD_=1000000000")


def compare_training(released: Path) -> Iterator[dict[str, Any]]:
    from benchmarks.speed.timing import CHECKOUT, comparison, run_with

    ours, theirs = (run_with(checkout, __file__, environment=ENVIRONMENT) for checkout in (CHECKOUT, released))
    for case in CASES:
        yield comparison("training step", f"{case}, one core", ours[case], "relpfn 0.1.0", theirs[case])


def time_steps() -> dict[str, float]:
    trainer = import_module("relpfn.model.trainer" if find_spec("relpfn.model.trainer") else "relpfn.training.trainer")
    torch.set_num_threads(1)
    model = import_module("relpfn.model.checkpoint").build("transformer", {})
    optimiser, seconds = trainer.Optimiser("schedule_free", 1e-4).build(model), {}
    for case, (tables, rows, columns, contexts) in CASES.items():
        x = np.random.default_rng(0).standard_normal((tables, rows, columns), np.float32)
        rounds = []
        for _ in range(4):
            started = time.perf_counter()
            for context in contexts:
                trainer.train_step(model, optimiser, trainer.Batch(x, (x[..., 0] > 0).astype(np.float32), context))
            rounds.append((time.perf_counter() - started) / len(contexts))
        _warm_up, *timed = rounds
        seconds[case] = median(timed)
    return seconds


if __name__ == "__main__":
    print(json.dumps(time_steps()))
