"""A family: what a model starts from, and the order in which it meets a corpus."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.random import Generator

from relpfn.model.trainer import Batch, Optimiser
from relpfn.paper.profile import Corpus

CONTEXT_STEP = 8  # rows: each new shape costs the processor a compiled kernel


@dataclass(frozen=True)
class Family:
    """`phases` maps each checkpoint's name to the stages that are shuffled together before it, in training order."""

    name: str
    benchmark: Literal["single_table", "relational"]  # the real tasks that it is scored on
    corpus: Corpus
    phases: Mapping[str, Sequence[str]]
    starts_from: "Family | None" = None  # None is random weights
    padded: bool = False  # pad with zero columns so that a batch can mix widths; otherwise each batch has one width
    passes: int = 1  # over each phase
    rate: float | None = None  # None is the corpus's

    def __post_init__(self) -> None:
        for unknown in set(self.stages) - set(self.corpus.stages):
            raise ValueError(f"Family {self.name} names stage {unknown!r}; there are {', '.join(self.corpus.stages)}.")

    @property
    def stages(self) -> list[str]:
        return [stage for phase in self.phases.values() for stage in phase]

    @property
    def steps(self) -> int:
        corpus = self.corpus
        examples = [corpus.stages[stage].count * corpus.targets for stage in self.stages]
        return self.passes * sum(math.ceil(count / corpus.batch) for count in examples)

    @property
    def optimiser(self) -> Optimiser:
        return self.corpus.optimiser if self.rate is None else replace(self.corpus.optimiser, rate=self.rate)


class Schedule:
    """Which examples make each step's batch. However they are ordered, they and the step count are the same."""

    def __init__(self, family: Family, examples: Mapping[str, np.ndarray], seed: int) -> None:
        self.seed = seed
        self.batches: list[list[np.ndarray]] = []
        #: the number of steps after which each checkpoint is taken
        self.checkpoints: dict[str, int] = {}
        rng = np.random.default_rng(seed)
        for name, phase in family.phases.items():
            stages = [examples[stage] for stage in phase]
            for _ in range(family.passes):
                self.batches += _shuffled(rng, _padded(stages) if family.padded else stages, family.corpus.batch)
            self.checkpoints[name] = len(self.batches)

    def batch_at(self, step: int) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        examples = np.stack([rng.permutation(example) for example in self.batches[step]])
        rows = examples.shape[1]
        shortest, longest = math.ceil(0.5 * rows / CONTEXT_STEP), math.floor(0.9 * rows / CONTEXT_STEP)
        context = CONTEXT_STEP * int(rng.integers(shortest, longest, endpoint=True))
        return Batch(examples[..., :-1], examples[..., -1], context)


def _padded(stages: list[np.ndarray]) -> list[np.ndarray]:
    widest = max(stage.shape[2] for stage in stages)
    return [np.pad(stage, ((0, 0), (0, 0), (widest - stage.shape[2], 0))) for stage in stages]


def _shuffled(rng: Generator, stages: list[np.ndarray], size: int) -> list[list[np.ndarray]]:
    """Batches of one width each, in random order; as many as the stages would fill one by one."""
    batches = []
    for width in sorted({stage.shape[2] for stage in stages}):
        alike = [stage for stage in stages if stage.shape[2] == width]
        examples = [example for stage in alike for example in stage]
        steps = sum(math.ceil(len(stage) / size) for stage in alike)
        for chosen in np.array_split(rng.permutation(len(examples)), steps):
            batches.append([examples[index] for index in chosen])
    return [batches[index] for index in rng.permutation(len(batches))]
