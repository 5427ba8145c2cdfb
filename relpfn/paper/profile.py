"""A profile: how large a run of the paper is. One YAML file in `params/` each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from numpy.random import Generator

from relpfn.model.trainer import Optimiser
from relpfn.prior.plurel import Sizes
from relpfn.prior.tabular import Example
from relpfn.settings import Settings


@dataclass(frozen=True)
class Stage(Settings):
    count: int  # tables or databases
    columns: int = 31  # of an example, its target included
    schema: Literal["single", "random", "rel-salt"] = "single"
    sizes: Sizes = field(default_factory=Sizes)


@dataclass(frozen=True)
class Corpus(Settings):
    stages: dict[str, Stage]
    optimiser: Optimiser
    rows: int = 150
    targets: int = 1  # examples made from each table or database
    batch: int = 8
    #: a notebook's function that draws one table or database of a stage, and yields examples of so many rows from it
    generator: Callable[[Generator, Stage, int], Iterator[Example]] | None = None

    def __post_init__(self) -> None:
        for name, stage in self.stages.items():
            if stage.schema != "single" and stage.sizes.activity_rows[0] < self.rows:
                raise ValueError(f"stage {name} needs activity tables of at least {self.rows} rows, an example's size")


@dataclass(frozen=True)
class Scoring(Settings):
    contexts: tuple[int, ...] = (64, 1024)
    seeds: int = 1  # contexts drawn for each task
    queries: int = 1000
    every_stage: bool | tuple[str, ...] = True  # or the families of which more than the last checkpoint is scored

    def takes_every_stage(self, family: str) -> bool:
        return self.every_stage if isinstance(self.every_stage, bool) else family in self.every_stage


@dataclass(frozen=True)
class Profile(Settings):
    suite: str  # "official", "embedded", or a folder
    backbone: dict[str, bool | int]
    corpora: dict[Literal["single", "relational"], Corpus]
    scoring: Scoring
    train_seeds: int = 1
    families: tuple[str, ...] = ("A", "B", "B-padded", "C", "D", "E", "F", "G")
    one_seed: tuple[str, ...] = ()  # costly families, trained once whatever `train_seeds` says
    snapshots: int = 0  # a run from random weights is also scored after so many evenly spaced steps
    study: bool = False  # report the verdicts alone, without Tables 1-9
    must_learn: bool = False  # a run that ends on the base-rate plateau stops its notebook

    def corpus(self, kind: Literal["single", "relational"]) -> Corpus:
        """Empty if the profile has none of this kind."""
        return self.corpora.get(kind, Corpus({}, Optimiser("schedule_free", 0.0)))
