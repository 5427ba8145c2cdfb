import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy.__main__ import record, summarise
from benchmarks.accuracy.rankings import average_precision, score_best_sellers, score_own_history
from benchmarks.accuracy.tasks import Split, find_tasks
from relpfn import Database, Table


def test_a_folder_is_scored_once_unless_asked_again(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=150)
    (tmp_path / "regression").mkdir()
    pd.DataFrame({"x": x, "target": 5 * x + rng.normal(size=150)}).to_parquet(tmp_path / "regression/line.parquet")
    tasks, path = find_tasks(str(tmp_path)), tmp_path / "scores.csv"
    scores = record(tasks, path, ["relpfn"])
    assert scores.query("metric == 'rmse'")["value"].between(0.7, 1.5).tolist() == [True, True]
    assert summarise(scores).loc[("table number", "rmse"), "relpfn"] == 1
    scores.assign(value=-1.0).to_csv(path, index=False)
    assert (record(tasks, path, ["relpfn"])["value"] == -1).all()
    assert (record(tasks, path, ["relpfn"], again=["relpfn"])["value"] >= 0).all()


def test_average_precision():
    assert average_precision([7, 1, 9, 2], np.array([9, 7, 5, 2]), k=3) == pytest.approx((1 + 2 / 3) / 3)


def test_the_ranking_baselines_see_nothing_from_the_cutoff_on():
    days = pd.to_datetime(["2024-01-05", "2024-01-06", "2024-01-07", "2024-02-01", "2024-02-01"])
    sales = pd.DataFrame({"who": [1, 2, 3, 1, 2], "what": [10, 20, 20, 10, 10], "at": days})
    tables = {
        "people": Table(pd.DataFrame({"id": [1, 2, 3]}), "id"),
        "things": Table(pd.DataFrame({"id": [10, 20]}), "id"),
        "sales": Table(sales, foreign_keys={"who": "people", "what": "things"}, time_column="at"),
    }
    test = pd.DataFrame({"who": [1, 2], "cutoff": days[-1], "target": [[10], [10]]})
    settings = dict(entity="people", key="who", time="cutoff", items="things", events="sales", horizon="30 days", k=1)
    split = Split(test[:0], test, db=Database(tables, trusted=True), settings=settings)
    assert score_best_sellers(split, "ranking") == {"map": 0.0}
    assert score_own_history(split, "ranking") == {"map": 0.5}
