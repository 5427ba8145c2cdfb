"""Run a profile: generate, train, score. Each result is kept under a hash of its settings and its code, and reused."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from joblib import Parallel, delayed, parallel_config
from tqdm.auto import tqdm

from relpfn.model.checkpoint import build, load_model, read_header
from relpfn.model.trainer import train
from relpfn.paper.corpus import load_stage, stage_key
from relpfn.paper.evaluation import REFERENCES, prepare, score
from relpfn.paper.families import FAMILIES, Schedule
from relpfn.paper.profile import Corpus, Profile
from relpfn.paper.suites import find_suite
from relpfn.paper.suites.tasks import SuiteTask
from relpfn.paper.trials import Predictor, Trial
from relpfn.settings import read_settings
from relpfn.storage import code_fingerprint, fingerprint
from relpfn.threads import one_thread

TRAINING_CODE = ("model/transformer.py", "training/trainer.py", "paper/families.py")
COLUMNS = ["family", "stage", "benchmark", "task", "context", "train_seed", "seed", "auc", "note"]


class Experiment:
    """A profile of the project in `root`. `data` replaces the profile's suite.

    `jobs` is the number of worker processes; with None, the enclosing `joblib.parallel_config` decides.
    """

    def __init__(
        self, profile: str, data: str | Path | None = None, root: str | Path = ".", jobs: int | None = -1
    ) -> None:
        self.name, self.root = profile, Path(root).resolve()
        path = self.root / "params" / f"{profile}.yaml"
        if not path.exists():
            raise FileNotFoundError(f"There is no profile {profile!r}: {path} does not exist.")
        self.profile = read_settings(Profile, path)
        for unknown in set(self.profile.families) - set(FAMILIES):
            raise ValueError(f"{path} names family {unknown!r}. The families are {', '.join(FAMILIES)}.")
        self.suite = str(data or self.profile.suite)
        self.runs = self.root / "runs" / profile
        self.jobs = 1 if jobs == -1 and torch.cuda.is_available() else jobs

    @cached_property
    def entries(self) -> list[SuiteTask]:
        return find_suite(self.suite, self.root)

    def corpus(self, kind: Any) -> dict[str, np.ndarray]:
        """Each stage's tasks, for the "single" or the "relational" corpus."""
        corpus = self.profile.corpora[kind]
        with self._workers():
            return {name: load_stage(corpus, name, self.runs) for name in corpus.stages}

    def checkpoints(self, family: str, seed: int = 0) -> dict[str, Path]:
        """Where each stage's weights are, or will be."""
        spec = FAMILIES[family]
        start = self.last_checkpoint(spec.starts_from, seed) if spec.starts_from else None
        if spec.corpus is None:
            assert start is not None
            return {start.stem: start}
        corpus = self.profile.corpora[spec.corpus]
        stages = [name for name in corpus.stages if name not in spec.without]
        settings = [spec, self.profile.backbone, corpus.optimiser, corpus.batch, start and start.parent.name]
        key = fingerprint(settings, [stage_key(corpus, name) for name in stages], code_fingerprint(*TRAINING_CODE))
        names = {"curriculum": stages, "reversed": stages[::-1]}.get(spec.order, ["all"])
        return {name: self.runs / "models" / f"{family}-seed{seed}-{key}" / f"{name}.safetensors" for name in names}

    def last_checkpoint(self, family: str, seed: int = 0) -> Path:
        return list(self.checkpoints(family, seed).values())[-1]

    def train(self, *families: str) -> None:
        """Train these families (by default the profile's) for every seed, after those that they start from."""
        names = families or self.profile.families
        starts = {name: start for name in names if (start := FAMILIES[name].starts_from)}
        if first := [start for name, start in starts.items() if FAMILIES[name].corpus]:
            # One more family goes with them, so that no core waits.
            company = [name for name in names if name not in starts and name not in first][:1]
            self._train_together([*first, *company])
        self._train_together([*names, *starts.values()])

    def run(self, *families: str) -> pd.DataFrame:
        """Tidy scores of these families; by default, of the profile's families and of the reference models."""
        names = families or (*self.profile.families, *REFERENCES)
        trained = [name for name in names if name not in REFERENCES]
        benchmarks = {FAMILIES[name].benchmark for name in trained or self.profile.families}
        tasks = {entry: prepare(entry, self.runs) for entry in self.entries if entry.benchmark in benchmarks}
        if trained:
            self.train(*trained)
        trials = [
            Trial(predictor, entry, task, self.profile.scoring, self.runs)
            for name in names
            for predictor in self._predictors(name)
            for entry, task in tasks.items()
            if name in REFERENCES or FAMILIES[name].benchmark == entry.benchmark
        ]
        self._map(score, [trial.arguments for trial in trials if trial.due], "scoring")
        return pd.DataFrame([row for trial in trials for row in trial.rows()], columns=COLUMNS)

    def training_log(self, family: str, seed: int = 0) -> dict[str, Any]:
        """The steps, seconds and loss curve of a trained family."""
        return dict(read_header(self.last_checkpoint(family, seed))["record"])

    def schedule(self, family: str, seed: int = 0) -> Schedule:
        """The batches that a family trains on."""
        kind = FAMILIES[family].corpus
        if kind is None:
            raise ValueError(f"Family {family} trains on nothing.")
        return _schedule(family, self.profile.corpora[kind], seed, self.runs)

    def _train_together(self, names: Sequence[str]) -> None:
        jobs = []
        for name in dict.fromkeys(names):
            spec = FAMILIES[name]
            seeds = [seed for seed in self.profile.seeds_of(name) if not self.last_checkpoint(name, seed).exists()]
            if spec.corpus is None or not seeds:
                continue
            self.corpus(spec.corpus)  # on disk before any worker reads it
            for seed in seeds:
                start = self.last_checkpoint(spec.starts_from, seed) if spec.starts_from else self.profile.backbone
                folder = self.last_checkpoint(name, seed).parent
                jobs.append((name, self.profile.corpora[spec.corpus], start, seed, self.runs, folder))
        self._map(_train_family, jobs, "training")

    def _predictors(self, name: str) -> list[Predictor]:
        if name in REFERENCES:
            return [Predictor(name)]
        stages = slice(0 if self.profile.scoring.every_stage else -1, None)
        return [
            Predictor(name, path, seed)
            for seed in self.profile.seeds_of(name)
            for path in list(self.checkpoints(name, seed).values())[stages]
        ]

    def _map(self, function: Callable[..., None], jobs: Sequence[tuple[Any, ...]], title: str) -> None:
        if jobs:
            with self._workers():
                done = Parallel(return_as="generator_unordered", batch_size=1)(delayed(function)(*job) for job in jobs)
                list(tqdm(done, title, len(jobs), disable=None, leave=False))

    @contextmanager
    def _workers(self) -> Iterator[None]:
        with warnings.catch_warnings(), nullcontext() if self.jobs is None else parallel_config(n_jobs=self.jobs):
            # joblib replaces a worker that has grown, as each does by training. No job is lost.
            warnings.filterwarnings("ignore", "A worker stopped")
            yield


def _schedule(name: str, corpus: Corpus, seed: int, runs: Path) -> Schedule:
    family = FAMILIES[name]
    stages = {stage: load_stage(corpus, stage, runs) for stage in corpus.stages if stage not in family.without}
    return Schedule(family, stages, corpus.batch, seed)


@one_thread()
def _train_family(name: str, corpus: Corpus, start: Path | dict[str, int], seed: int, runs: Path, folder: Path) -> None:
    schedule = _schedule(name, corpus, seed, runs)
    model = load_model(start) if isinstance(start, Path) else build("transformer", start, seed)
    optimiser = replace(corpus.optimiser, rate=corpus.optimiser.rate * FAMILIES[name].rate_factor)
    train(model, schedule.batch_at, schedule.checkpoints, optimiser, folder)
