"""The paper's experiment families, as data, and the order in which each meets its tasks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from relpfn.model.trainer import Batch


@dataclass(frozen=True)
class Family:
    title: str
    corpus: Literal["single", "relational"] | None  # None trains no further
    order: Literal["curriculum", "reversed", "mixed", "padded"] = "curriculum"
    starts_from: str | None = None
    without: tuple[str, ...] = ()  # stages left out
    passes: int = 1
    rate_factor: float = 1.0

    @property
    def benchmark(self) -> str:
        return "single_table" if self.corpus == "single" else "relational"


FAMILIES = {
    "A": Family("width curriculum", "single"),
    "B": Family("all at once, each batch of one width", "single", "mixed"),
    "B-padded": Family("all at once, zero-padded to the widest", "single", "padded"),
    "C": Family("relational curriculum from scratch", "relational"),
    "D": Family("Family A, with no relational training", None, starts_from="A"),
    "E": Family("Family A, then relational all at once", "relational", "mixed", starts_from="A"),
    "F": Family("relational all at once from scratch", "relational", "mixed"),
    "G": Family("relational curriculum without Rel-SALT", "relational", without=("SALT",)),
    # Further tests of the claim that order matters.
    "A-reversed": Family("wide to narrow", "single", "reversed"),
    "A-slow": Family("width curriculum, half the rate", "single", rate_factor=0.5),
    "B-slow": Family("all at once, half the rate", "single", "mixed", rate_factor=0.5),
    "A-3x": Family("width curriculum, three passes a stage", "single", passes=3),
    "B-3x": Family("all at once, three passes", "single", "mixed", passes=3),
}


class Schedule:
    """Which tasks make each step's batch. However they are ordered, the tasks and the step count are the same."""

    def __init__(self, family: Family, stages: Mapping[str, np.ndarray], batch: int, seed: int) -> None:
        self.seed = seed
        rng = np.random.default_rng(seed)
        steps = {name: -(-len(tasks) // batch) for name, tasks in stages.items()}
        self.batches: list[list[np.ndarray]] = []
        #: the number of steps after which each checkpoint is taken
        self.checkpoints: dict[str, int] = {}
        if family.order in ("curriculum", "reversed"):
            for name in list(stages)[:: -1 if family.order == "reversed" else 1]:
                for _ in range(family.passes):
                    self.batches += _deal(rng, list(stages[name]), steps[name])
                self.checkpoints[name] = len(self.batches)
            return
        widest = max(tasks.shape[2] for tasks in stages.values())
        if family.order == "padded":
            stages = {
                name: np.pad(tasks, ((0, 0), (0, 0), (widest - tasks.shape[2], 0))) for name, tasks in stages.items()
            }
        for _ in range(family.passes):
            batches = []
            for width in sorted({tasks.shape[2] for tasks in stages.values()}):
                alike = [name for name, tasks in stages.items() if tasks.shape[2] == width]
                batches += _deal(
                    rng, [task for name in alike for task in stages[name]], sum(steps[name] for name in alike)
                )
            self.batches += [batches[index] for index in rng.permutation(len(batches))]
        self.checkpoints["all"] = len(self.batches)

    def batch_at(self, step: int) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        tasks = np.stack([rng.permutation(task) for task in self.batches[step]])
        rows = tasks.shape[1]
        # 50 to 90% of the rows, in steps of 8: each new shape costs the processor a compiled kernel.
        context = 8 * int(rng.integers(np.ceil(0.5 * rows / 8), 0.9 * rows // 8, endpoint=True))
        return Batch(tasks[..., :-1], tasks[..., -1], context)


def _deal(rng: Generator, tasks: list[np.ndarray], hands: int) -> list[list[np.ndarray]]:
    return [[tasks[index] for index in hand] for hand in np.array_split(rng.permutation(len(tasks)), hands)]
