"""Run a profile: generate, train, score. Each result is kept under a hash of its settings and its code, and reused."""

import hashlib
import json
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from joblib import Parallel, delayed, parallel_config
from tqdm.auto import tqdm

from relpfn.benchmarks.suites import find_suite
from relpfn.benchmarks.tasks import Entry
from relpfn.model.checkpoint import DEFAULT_WEIGHTS, build, load_model, read_header
from relpfn.paper.corpus import load_stage, stage_key
from relpfn.paper.evaluation import REFERENCES, prepare, score
from relpfn.paper.families import FAMILIES, Schedule
from relpfn.paper.profile import Corpus, Profile
from relpfn.settings import read_settings
from relpfn.storage import code_fingerprint, fingerprint
from relpfn.threads import one_thread
from relpfn.training.trainer import train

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
    def entries(self) -> list[Entry]:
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
        specs = {name: FAMILIES[name] for name in families or self.profile.families}
        starts = [spec.starts_from for spec in specs.values() if spec.starts_from]
        # Those that others start from go first, with one more for company, so that no core waits for them.
        company = [name for name, spec in specs.items() if not spec.starts_from and name not in starts][:1]
        for wave in ([*starts, *company] if starts else [], specs):
            jobs = []
            for name in dict.fromkeys(wave):
                spec = FAMILIES[name]
                for seed in self.profile.seeds_of(name):
                    last = self.last_checkpoint(name, seed)
                    if spec.corpus and not last.exists():
                        start = (
                            self.last_checkpoint(spec.starts_from, seed) if spec.starts_from else self.profile.backbone
                        )
                        jobs.append((name, self.profile.corpora[spec.corpus], start, seed, self.runs, last.parent))
            for kind in dict.fromkeys(FAMILIES[name].corpus for name, *_ in jobs):
                self.corpus(kind)  # on disk before any worker reads it
            self._map(_train_family, jobs, "training")

    def run(self, *families: str) -> pd.DataFrame:
        """Tidy scores of these families; by default, of the profile's families and of the reference models."""
        names = families or (*self.profile.families, *REFERENCES)
        trained = [name for name in names if name not in REFERENCES]
        benchmarks = {FAMILIES[name].benchmark for name in trained or self.profile.families}
        tasks = {entry: prepare(entry, self.runs) for entry in self.entries if entry.benchmark in benchmarks}
        if trained:
            self.train(*trained)
        results, jobs, rows = [], [], []
        for labels, predictor, version in self._predictors(names):
            for entry, task in tasks.items():
                if labels["family"] in FAMILIES and FAMILIES[labels["family"]].benchmark != entry.benchmark:
                    continue
                # The paper scores single tables at its longest context only.
                contexts = self.profile.scoring.contexts[-1 if entry.benchmark == "single_table" else 0 :]
                scoring = replace(self.profile.scoring, contexts=contexts)
                about = labels | {"benchmark": entry.benchmark, "task": entry.name}
                if isinstance(task, str):
                    rows += [about | {"context": size, "seed": 0, "note": task} for size in contexts]
                    continue
                key = fingerprint(version, task.name, scoring, code_fingerprint("paper/evaluation.py"))
                results.append((about, self.runs / "scores" / f"{key}.json"))
                if not results[-1][1].exists():
                    jobs.append((predictor, task, scoring, results[-1][1]))
        self._map(score, jobs, "scoring")
        rows = [about | row for about, path in results for row in json.loads(path.read_text())] + rows
        return pd.DataFrame(rows, columns=COLUMNS)

    def training_log(self, family: str, seed: int = 0) -> dict[str, Any]:
        """The steps, seconds and loss curve of a trained family."""
        return dict(read_header(self.last_checkpoint(family, seed))["record"])

    def _predictors(self, names: Sequence[str]) -> list[tuple[dict[str, Any], Path | str, str]]:
        """What to score: its labels in the scores, the predictor, and a text that changes whenever it does."""
        found: list[tuple[dict[str, Any], Path | str, str]] = []
        for name in names:
            if name in REFERENCES:
                version = name
                if name == "relpfn":
                    version = hashlib.sha256(DEFAULT_WEIGHTS.read_bytes()).hexdigest() + code_fingerprint(
                        "estimators/*.py", "model/*.py"
                    )
                found.append(({"family": name, "stage": "all", "train_seed": 0}, name, version))
                continue
            for seed in self.profile.seeds_of(name):
                for stage, path in list(self.checkpoints(name, seed).items())[
                    0 if self.profile.scoring.every_stage else -1 :
                ]:
                    found.append(
                        ({"family": name, "stage": stage, "train_seed": seed}, path, f"{path.parent.name}/{stage}")
                    )
        return found

    def _map(self, function: Callable[..., None], jobs: Sequence[tuple[Any, ...]], title: str) -> None:
        if jobs:
            with self._workers(), warnings.catch_warnings():
                # joblib replaces a worker that has grown, as each does by training. No job is lost.
                warnings.filterwarnings("ignore", "A worker stopped")
                done = Parallel(return_as="generator_unordered", batch_size=1)(delayed(function)(*job) for job in jobs)
                list(tqdm(done, title, len(jobs), disable=None, leave=False))

    def _workers(self) -> Any:
        return nullcontext() if self.jobs is None else parallel_config(n_jobs=self.jobs)


@one_thread()
def _train_family(name: str, corpus: Corpus, start: Path | dict[str, int], seed: int, runs: Path, folder: Path) -> None:
    family = FAMILIES[name]
    stages = {stage: load_stage(corpus, stage, runs) for stage in corpus.stages if stage not in family.without}
    schedule = Schedule(family, stages, corpus.batch, seed)
    model = load_model(start) if isinstance(start, Path) else build("transformer", start, seed)
    optimiser = replace(corpus.optimiser, rate=corpus.optimiser.rate * family.rate_factor)
    train(model, schedule.batch_at, schedule.checkpoints, optimiser, folder)
