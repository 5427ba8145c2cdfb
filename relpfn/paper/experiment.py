"""One profile on one suite: hands the notebooks' corpora and families to workers, and gathers their scores."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd
import torch
from joblib import Parallel, cpu_count, delayed, parallel_config

from relpfn.model.backbone import choose_device
from relpfn.paper.corpus import StoredStage, store_stage
from relpfn.paper.family import Family
from relpfn.paper.matrices import store_matrices
from relpfn.paper.notebooks import family_notebooks, import_notebook
from relpfn.paper.profile import Corpus, Profile, Scoring
from relpfn.paper.results import LOSS_COLUMNS, SCORE_COLUMNS, SNAPSHOT_COLUMNS
from relpfn.paper.scoring import Predictor, Trial
from relpfn.paper.suites import find_suite
from relpfn.paper.training import Training
from relpfn.progress import progress
from relpfn.settings import read_settings

GPU_BYTES_A_JOB = 5 * 2**30  # for the paper's backbone on the widest task


class Experiment:
    """A profile of the project in `root`. Whatever `runs/<profile>/` already holds is reused.

    Args:
        data: "official", "embedded" or a folder, in place of the profile's suite.
        jobs: The number of worker processes. With None, the enclosing `joblib.parallel_config` decides.
        seeds: Some of the profile's training seeds, to run it in pieces. By default, all.
        device: Where to train and to score checkpoints. By default, CUDA if there is one.
    """

    def __init__(
        self,
        profile: str,
        data: str | Path | None = None,
        root: str | Path = ".",
        jobs: int | None = -1,
        seeds: Collection[int] | None = None,
        device: str | None = None,
    ) -> None:
        self.name, self.root, self.jobs, self.seeds = profile, Path(root).resolve(), jobs, seeds
        path = self.root / "params" / f"{profile}.yaml"
        if not path.exists():
            raise FileNotFoundError(f"There is no profile {profile!r}: {path} does not exist.")
        self.profile = read_settings(Profile, path)
        self.suite = str(data or self.profile.suite)
        self.device = choose_device(device)
        self.runs = self.root / "runs" / profile
        self._notebooks: dict[str, SimpleNamespace] = {}

    def notebook(self, name: str) -> SimpleNamespace:
        """What a notebook's cells tagged `export` define, for this profile."""
        if name not in self._notebooks:
            self._notebooks[name] = import_notebook(self.root / "notebooks" / f"{name}.py", experiment=self)
        return self._notebooks[name]

    @cached_property
    def families(self) -> dict[str, Family]:
        """Every family that a family notebook lists, by name."""
        listed = {one.name: one for name in family_notebooks(self.root) for one in self.notebook(name).families}
        for unknown in set(self.profile.families) - set(listed):
            raise ValueError(f"Profile {self.name} names family {unknown!r}; the notebooks list {', '.join(listed)}.")
        return listed

    @property
    def device_jobs(self) -> int | None:
        """How many train or score at once. One small model leaves a GPU idle, so it takes as many as fit."""
        if self.jobs != -1 or self.device.type == "cpu":
            return self.jobs
        if self.device.type != "cuda":
            return 1
        fitting = torch.cuda.get_device_properties(self.device).total_memory // GPU_BYTES_A_JOB
        return int(max(1, min(fitting, cpu_count())))

    def chosen(self, families: Sequence[Family]) -> list[Family]:
        """Those of `families` that the profile runs."""
        return [family for family in families if family.name in self.profile.families]

    def generate(self, corpus: Corpus, stages: Collection[str] | None = None) -> dict[str, StoredStage]:
        with self._workers(self.jobs):
            return {
                name: store_stage(corpus, name, self.runs) for name in (corpus.stages if stages is None else stages)
            }

    def matrices(self, benchmark: str | None = None, retry: bool = False) -> dict[Any, Path | str]:
        """The file of each task of the suite, or why it was not run."""
        tasks = [task for task in find_suite(self.suite, self.root) if benchmark in (None, task.benchmark)]
        return store_matrices(tasks, self.runs, retry)

    def training(self, family: Family, seed: int = 0) -> Training:
        """One run of a family, with its corpus on disk."""
        if not family.phases and family.starts_from is None:
            raise ValueError(f"Family {family.name} has no phases, and no family to start from.")
        start = self.training(family.starts_from, seed).last_checkpoint if family.starts_from else self.profile.backbone
        stages = self.generate(family.corpus, family.stages)
        snapshots = 0 if family.starts_from else self.profile.snapshots  # they follow a run off the plateau
        return Training(family, seed, stages, start, self.runs, snapshots)

    def train(self, *families: Family) -> list[Training]:
        """Train each family with each seed, after those that they start from."""
        return self._train([(family, seed) for family in families for seed in self._seeds_of(family)])

    def losses(self, *families: Family) -> pd.DataFrame:
        curves = [run.losses() for run in self.train(*families) if run.family.phases]
        return pd.concat(curves, ignore_index=True) if curves else pd.DataFrame(columns=LOSS_COLUMNS)

    def run(self, *families: Family | str) -> pd.DataFrame:
        """Train and score these families; by default, the profile's families and the reference models."""
        values = [self.families[one] if isinstance(one, str) else one for one in families]
        if not families:
            values = self.chosen(list(self.families.values()))
        predictors: dict[str, list[Predictor]] = {}
        for run in self.train(*values):
            every_stage = self.profile.scoring.takes_every_stage(run.family.name)
            for path in run.checkpoints.values() if every_stage else [run.last_checkpoint]:
                predictor = Predictor.of_checkpoint(run.family.name, run.seed, path)
                predictors.setdefault(run.family.benchmark, []).append(predictor)
        scores = self._score_checkpoints(predictors, self.profile.scoring)
        if not families:
            references = self.notebook("03_family_a").references
            scores += [self.score_classifiers(references, benchmark) for benchmark in predictors]
        return pd.concat(scores, ignore_index=True)

    def snapshots(self, *families: Family) -> pd.DataFrame:
        """Each run's scores on its way, on one context of the longest size. Empty unless the profile asks for them."""
        predictors: dict[str, list[Predictor]] = {}
        steps = {}
        for run in self.train(*families):
            for step, path in run.snapshot_files.items():
                predictor = Predictor.of_checkpoint(run.family.name, run.seed, path)
                predictors.setdefault(run.family.benchmark, []).append(predictor)
                steps[path.stem] = step
        if not predictors:
            return pd.DataFrame(columns=SNAPSHOT_COLUMNS)
        scoring = replace(self.profile.scoring, contexts=(max(self.profile.scoring.contexts),), seeds=1)
        scores = pd.concat(self._score_checkpoints(predictors, scoring), ignore_index=True)
        return scores.assign(step=scores["stage"].map(steps))[SNAPSHOT_COLUMNS]

    def score_classifiers(self, classifiers: Mapping[str, Any], benchmark: str) -> pd.DataFrame:
        """Scikit-learn classifiers, fitted on the contexts that the families get."""
        predictors = [Predictor.of_classifier(*item) for item in classifiers.items()]
        return self._score(predictors, benchmark, self.profile.scoring, self.jobs)

    def _seeds_of(self, family: Family) -> list[int]:
        count = 1 if family.name in self.profile.one_seed else self.profile.train_seeds
        return [seed for seed in range(count) if not self.seeds or seed in self.seeds]

    def _train(self, wanted: list[tuple[Family, int]]) -> list[Training]:
        if earlier := [(family.starts_from, seed) for family, seed in wanted if family.starts_from]:
            self._train(earlier)
        runs = [self.training(family, seed) for family, seed in wanted]
        due = {run.folder: run for run in runs if run.is_due}
        self._run_all(list(due.values()), "Training runs", self.device_jobs)
        return runs

    def _score_checkpoints(self, predictors: Mapping[str, list[Predictor]], scoring: Scoring) -> list[pd.DataFrame]:
        return [self._score(group, benchmark, scoring, self.device_jobs) for benchmark, group in predictors.items()]

    def _score(self, predictors: list[Predictor], benchmark: str, scoring: Scoring, jobs: int | None) -> pd.DataFrame:
        matrices = self.matrices(benchmark)
        if benchmark == "single_table":  # the paper scores these at its longest context only
            scoring = replace(scoring, contexts=(max(scoring.contexts),))
        ready = [matrix for matrix in matrices.values() if isinstance(matrix, Path)]
        trials = [Trial(predictor, matrix, scoring, self.runs) for predictor in predictors for matrix in ready]
        names = ", ".join(dict.fromkeys(predictor.labels["family"] for predictor in predictors))
        self._run_all([trial for trial in trials if not trial.result.exists()], f"Scoring {names}", jobs)
        rows = []
        for predictor in predictors:
            for task, matrix in matrices.items():
                if isinstance(matrix, Path):
                    results = Trial(predictor, matrix, scoring, self.runs).rows()
                else:
                    results = [{"context": size, "seed": 0, "note": matrix} for size in scoring.contexts]
                rows += [predictor.labels | {"benchmark": benchmark, "task": task.name} | row for row in results]
        return pd.DataFrame(rows, columns=SCORE_COLUMNS)

    def _run_all(self, work: Sequence[Training | Trial], title: str, jobs: int | None) -> None:
        if work:
            with self._workers(jobs):
                workers = Parallel(return_as="generator_unordered", batch_size=1)
                list(progress(workers(delayed(job.run)(str(self.device)) for job in work), title, len(work)))

    @contextmanager
    def _workers(self, jobs: int | None) -> Iterator[None]:
        with warnings.catch_warnings(), nullcontext() if jobs is None else parallel_config(n_jobs=jobs):
            # joblib replaces a worker that has grown, as each does by training. No job is lost.
            warnings.filterwarnings("ignore", "A worker stopped")
            yield
