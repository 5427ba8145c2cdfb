"""The shipped model with default settings on a suite, beside gradient boosting on the same features."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss, roc_auc_score
from tqdm.auto import tqdm

from relpfn.estimators.classifier import PFNClassifier
from relpfn.estimators.relational import RelationalClassifier
from relpfn.features.encoding import encode, fit_encodings
from relpfn.features.flatten import locate, to_frame
from relpfn.features.synthesis import Synthesis
from relpfn.paper.suites import find_suite
from relpfn.paper.suites.tasks import RelationalTask, SingleTask, SuiteTask
from relpfn.report.published import reference_scores
from relpfn.storage import atomic

CONTEXT, QUERIES, SEEDS = 1024, 2000, (0, 1)


def measure_accuracy(entries: Sequence[SuiteTask]) -> pd.DataFrame:
    """One row for each task, amount of training data, seed and model."""
    rows = []
    for entry in tqdm(entries, "tasks", disable=None, leave=False):
        started = time.perf_counter()
        task = entry.load()
        results = _single(task) if isinstance(task, SingleTask) else _relational(task, time.perf_counter() - started)
        rows += [{"benchmark": entry.benchmark, "task": entry.name} | result for result in results]
    return pd.DataFrame(rows)


def record_accuracy(suite: str, root: Path) -> pd.DataFrame:
    scores = measure_accuracy(find_suite(suite, root))
    with atomic(root / "tables" / "model" / f"{Path(suite).name}.csv") as temporary:
        scores.to_csv(temporary, index=False)
    return scores


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    groups = scores.astype({"training_rows": str}).groupby(["benchmark", "training_rows", "model"], sort=False)
    summary = groups.agg(
        tasks=("task", "nunique"), auc=("auc", "mean"), log_loss=("log_loss", "mean"), most_seconds=("seconds", "max")
    )
    return summary.round(4)


def beside_references(scores: pd.DataFrame) -> pd.DataFrame:
    """ROC-AUC for each task, with the reference scores of those tasks that have any."""
    references = reference_scores().query(
        "protocol != 'frozen' and context != '64' and not model.str.contains('single')"
    )
    names = references["model"] + (", " + references["features"] + " DFS").fillna("")
    references = references.assign(model=names, training_rows=references["context"])
    both = pd.concat([scores.astype({"training_rows": str}), references[references["task"].isin(scores["task"])]])
    return both.pivot_table("auc", ["benchmark", "training_rows", "task"], "model", sort=False)


def _single(task: SingleTask) -> Iterator[dict[str, Any]]:
    for seed in SEEDS:
        order = np.random.default_rng(seed).permutation(len(task.y))
        train, test = np.split(order[: CONTEXT + QUERIES], [min(CONTEXT, 2 * len(order) // 3)])
        x, y, x_test, y_test = task.x.iloc[train], task.y.iloc[train], task.x.iloc[test], task.y.iloc[test]
        started = time.perf_counter()
        chance = PFNClassifier().fit(x, y).predict_proba(x_test)[:, 1]
        yield _result("relpfn", str(CONTEXT), seed, y_test, chance, started)
        yield _boosting(x, y, x_test, y_test, str(CONTEXT), seed)


def _relational(task: RelationalTask, reading: float) -> Iterator[dict[str, Any]]:
    """Each row is as of its own cutoff. The samples are those on which the reference scores were measured."""
    pool = task.train.sample(min(len(task.train), 3000), random_state=0)
    queries = task.test.sample(min(len(task.test), QUERIES), random_state=0)
    cases = [
        (str(CONTEXT), seed, pool.iloc[np.random.default_rng(seed).permutation(len(pool))[:CONTEXT]], queries)
        for seed in SEEDS
    ]
    for size, seed, train, test in [*cases, ("all", 0, task.train, task.test)]:
        started = time.perf_counter() - reading
        model = RelationalClassifier(task.db, task.entity, task.key, task.time).fit(train, task.target)
        yield _result("relpfn", size, seed, test[task.target], model.predict_proba(test)[:, 1], started)
        db = model.with_labels(task.db)
        x, x_test = (
            to_frame(
                Synthesis(db, model.plan_).features(*locate(db, rows, task.entity, task.key, task.time)), rows.index
            )
            for rows in (train, test)
        )
        yield _boosting(x, train[task.target], x_test, test[task.target], size, seed)


def _boosting(
    x: pd.DataFrame, y: pd.Series, x_test: pd.DataFrame, y_test: pd.Series, size: str, seed: int
) -> dict[str, Any]:
    started, encodings = time.perf_counter(), fit_encodings(x)
    model = HistGradientBoostingClassifier(
        learning_rate=0.04, max_iter=300, max_features=0.3, early_stopping=True, n_iter_no_change=20, random_state=0
    )
    chance = model.fit(encode(x, encodings), y).predict_proba(encode(x_test, encodings))[:, 1]
    return _result("gradient boosting", size, seed, y_test, chance, started)


def _result(model: str, size: str, seed: int, y: pd.Series, chance: np.ndarray, started: float) -> dict[str, Any]:
    seconds = round(time.perf_counter() - started, 2)
    scores = {"auc": round(roc_auc_score(y, chance), 5), "log_loss": round(log_loss(y, chance), 5), "seconds": seconds}
    return {"training_rows": size, "seed": seed, "model": model} | scores
