"""Score the shipped models with default settings: `python -m benchmarks.accuracy --data <folder>`.

Scores go to tables/model/<name of the folder>.csv after each task. A peer that the file holds is not run again.
To resume a run that was cut short, pass `--again` with no names.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from benchmarks.accuracy.predictions import score_catboost, score_lightgbm, score_relpfn
from benchmarks.accuracy.rankings import score_best_sellers, score_own_history, score_ranker
from benchmarks.accuracy.tasks import Label, Split, Task, find_tasks
from relpfn.storage import atomic

Scorer = Callable[[Split, Label], dict[str, float]]
PREDICTORS: dict[str, Scorer] = {"relpfn": score_relpfn, "LightGBM": score_lightgbm, "CatBoost": score_catboost}
RANKERS: dict[str, Scorer] = {
    "relpfn": score_ranker,
    "own history": score_own_history,
    "best-sellers": score_best_sellers,
}
RUN = ["kind", "task", "seed", "model"]


def record(tasks: Sequence[Task], path: Path, models: Sequence[str] = (), again: Sequence[str] = ()) -> pd.DataFrame:
    """Add the scores that `path` lacks, and replace those of the models in `again`."""
    scores = pd.read_csv(path) if path.exists() else pd.DataFrame(columns=[*RUN, "metric", "value"])
    by_run = dict(iter(scores.groupby(RUN)))
    for task, model, scorer in tqdm(list(_runs(tasks, models)), "scoring", disable=None, leave=False):
        run = (task.kind, task.name, task.seed, model)
        if run in by_run and model not in again:
            continue
        started, cpu_started = time.perf_counter(), time.process_time()
        metrics = {name: float(f"{value:.6g}") for name, value in scorer(task.load(), task.label).items()}
        metrics["seconds"] = round(time.perf_counter() - started, 2)
        metrics["cpu_seconds"] = round(time.process_time() - cpu_started, 2)
        by_run[run] = pd.DataFrame([(*run, *metric) for metric in metrics.items()], columns=scores.columns)
        scores = pd.concat([by_run[key] for key in sorted(by_run)])
        with atomic(path) as temporary:
            scores.to_csv(temporary, index=False)
    return scores


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean over tasks. Errors are in each task's own units, so they are given as a ratio to relpfn's."""
    by_task = scores.pivot_table("value", ["kind", "metric", "task"], "model")
    is_error = by_task.index.get_level_values("metric").isin(["mae", "rmse"])
    if "relpfn" in by_task:
        by_task.loc[is_error] = by_task[is_error].div(by_task["relpfn"][is_error], axis=0)
    return by_task.groupby(["kind", "metric"]).mean().round(4)


def _runs(tasks: Sequence[Task], models: Sequence[str]) -> Iterator[tuple[Task, str, Scorer]]:
    for task in tasks:
        for model, scorer in (RANKERS if task.label == "ranking" else PREDICTORS).items():
            # On hundreds of relational features CatBoost takes minutes a task, so there it runs only by name.
            is_usual = model != "CatBoost" or task.kind.startswith("table")
            if model in models or (is_usual and not models):
                yield task, model, scorer


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    names = sorted(PREDICTORS | RANKERS)
    parser.add_argument("--data", default="embedded", help='a benchmark folder, or "embedded" (the default)')
    parser.add_argument("--kinds", nargs="+", default=[], help='only these kinds of task, such as "table number"')
    parser.add_argument("--models", nargs="+", default=[], choices=names, help="only these models")
    parser.add_argument("--again", nargs="*", default=["relpfn"], choices=names, help="rerun these (default: relpfn)")
    parser.add_argument("--output", type=Path, help="another file to keep the scores in")
    arguments = parser.parse_args()
    tasks = find_tasks(arguments.data)
    kinds = sorted({task.kind for task in tasks})
    if unknown := set(arguments.kinds) - set(kinds):
        parser.error(f"there are no tasks of kind {sorted(unknown)}. The kinds are {kinds}.")
    path = arguments.output or Path("tables/model") / f"{Path(arguments.data).resolve().name}.csv"
    chosen = [task for task in tasks if task.kind in (arguments.kinds or kinds)]
    print(summarise(record(chosen, path, arguments.models, arguments.again)).to_string(na_rep=""))


if __name__ == "__main__":
    main()
