"""Run the paper: generation, the family notebooks side by side, and those that report on them."""

import math
import multiprocessing
import sys
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import joblib

from relpfn.paper.experiment import Experiment
from relpfn.paper.notebooks import family_notebooks, run_as_script, run_with_papermill
from relpfn.paper.record import add_run_seconds


def run_paper(experiment: Experiment, with_papermill: bool, only: Collection[str] = ()) -> None:
    """`only` keeps to the notebooks that list one of these families."""
    started, root = time.monotonic(), experiment.root
    output = experiment.runs / "notebooks" if with_papermill else None
    wanted = set(only or experiment.profile.families)
    for unknown in wanted - set(experiment.families).intersection(experiment.profile.families):
        raise ValueError(f"Profile {experiment.name} runs {', '.join(experiment.profile.families)}, not {unknown!r}.")
    notebooks = [
        name
        for name in family_notebooks(root)
        if wanted.intersection(family.name for family in experiment.notebook(name).families)
    ]
    settings = {"profile": experiment.name, "data": experiment.suite, "jobs": joblib.effective_n_jobs(experiment.jobs)}
    run_notebook(root, "01_generation", settings, output)

    workers = joblib.effective_n_jobs(experiment.device_jobs)
    side_by_side = min(workers, len(notebooks))
    # A core can be shared, and a GPU's memory cannot.
    jobs = math.ceil(workers / side_by_side) if experiment.device.type == "cpu" else workers // side_by_side
    settings |= {"jobs": jobs, "results": experiment.name}
    settings |= {"seeds": list(experiment.seeds or ()), "device": str(experiment.device)}
    # A process each, since a notebook changes its working folder.
    with ProcessPoolExecutor(side_by_side, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        running = [pool.submit(run_notebook, root, name, settings, output) for name in notebooks]
        try:
            for finished in as_completed(running):
                finished.result()
        finally:
            pool.shutdown(cancel_futures=True)
    add_run_seconds(experiment, time.monotonic() - started)
    write_reports(root, experiment.name, output)


def write_reports(root: Path, results: str, output: Path | None) -> None:
    run_notebook(root, "10_analysis", {"results": results, "write": True}, output)
    run_notebook(root, "11_verification", {"results": results}, output)
    if (root / "tables" / results / "snapshots.csv").exists():
        run_notebook(root, "12_plateau", {"results": results, "write": True}, output)


def run_notebook(root: Path, name: str, parameters: Mapping[str, Any], output: Path | None) -> None:
    """With papermill if there is an `output` folder for the executed copy, else in plain Python."""
    print(f"Running {name}", file=sys.stderr, flush=True)
    path = (root / "notebooks" / f"{name}.py").resolve()
    if output is None:
        run_as_script(path, parameters)
    else:
        run_with_papermill(path, parameters, output.resolve() / f"{name}.ipynb")
