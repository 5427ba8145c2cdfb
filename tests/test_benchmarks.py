"""The official loaders, run through the real libraries on small local data."""

import gzip
import hashlib
import io
import json
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.datasets import _openml
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from relpfn import Database
from relpfn.paper.published import published_scores
from relpfn.paper.suites import official
from relpfn.paper.suites.official import load_openml, load_relbench, official_suite
from relpfn.paper.suites.protocol import RelationalTask, split


def test_the_official_suite_is_the_paper_s():
    assert {entry.name for entry in official_suite()} == set(published_scores()["task"])


def test_openml_through_scikit_learn(tmp_path, monkeypatch):
    arff = b"@relation r\n@attribute x numeric\n@attribute c {a,b}\n@attribute y {N,P}\n@data\n1,a,N\n2,b,P\n?,a,P\n"
    about = {"id": "1", "name": "r", "version": "1", "status": "active", "format": "ARFF", "file_id": "1"}
    about |= {"url": "https://openml.org/data/v1/download/1/r.arff", "description": ""}
    about |= {"default_target_attribute": "y", "md5_checksum": hashlib.md5(arff).hexdigest()}
    features = [
        {"index": str(index), "name": name, "data_type": "numeric" if name == "x" else "nominal"}
        | {"is_target": str(name == "y").lower(), "is_ignore": "false", "is_row_identifier": "false"}
        | {"number_of_missing_values": "0"}
        for index, name in enumerate("xcy")
    ]

    class Response(io.BytesIO):
        def info(self):
            return {"Content-Encoding": "gzip"}

    def serve(request):
        url = request.get_full_url()
        content = {"data_features": {"feature": features}} if "features" in url else {"data_set_description": about}
        return Response(gzip.compress(arff if "download" in url else json.dumps(content).encode()))

    monkeypatch.setattr(_openml, "urlopen", serve)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    flat = load_openml(1).flatten()
    np.testing.assert_array_equal(flat.x, [[-1, 0], [0, 1], [np.nan, 0]])
    assert flat.y.tolist() == [0, 1, 1]


def day(numbers):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(np.asarray(numbers), "D")


def relbench_folder(folder, tables, task, train, test):
    """`tables` gives each table's frame and its entry in the manifest. The test date is day 31."""
    (folder / "db").mkdir()
    (folder / "tasks/mock").mkdir(parents=True)
    for name, (df, _) in tables.items():
        pd.DataFrame(df).to_parquet(folder / f"db/{name}.parquet")
    manifest = {"name": "tiny", "val_timestamp": "2020-01-20", "test_timestamp": "2020-02-01"}
    (folder / "manifest.yaml").write_text(yaml.safe_dump(manifest | {"tables": {n: t[1] for n, t in tables.items()}}))
    task |= {
        "name": "mock",
        "kind": "external",
        "task_type": "binary_classification",
        "target_col": "y",
        "time_col": "t",
    }
    (folder / "tasks/mock/manifest.yaml").write_text(yaml.safe_dump(task))
    for part, rows in (("train", train), ("test", test)):
        pd.DataFrame(rows).to_parquet(folder / f"tasks/mock/{part}.parquet")
    return str(folder)


def tree_auc(task):
    flat = task.flatten()
    train, test = slice(flat.train_rows), slice(flat.train_rows, None)
    tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(flat.x[train], flat.y[train])
    return roc_auc_score(flat.y[test], tree.predict_proba(flat.x[test])[:, 1])


def test_relbench_comes_frozen_and_without_label_columns(tmp_path):
    tables = {
        "users": ({"id": [0, 1], "answer": [5, 3]}, {"pkey": "id"}),
        "visits": ({"user": [0, 1, 1, 1], "at": day([1, 2, 3, 50])}, {"time_col": "at", "fkeys": {"user": "users"}}),
    }
    task = {"entity_table": "users", "entity_col": "user", "remove_columns": [["users", "answer"]]}
    train, test = ({"user": [0, 1], "t": day([cutoff] * 2), "y": [0, 1]} for cutoff in (10, 90))
    flat = load_relbench(relbench_folder(tmp_path, tables, task, train, test), "mock").flatten()
    np.testing.assert_array_equal(flat.x, [[-1], [0], [-1], [0]])  # the count of visits alone, as of the test date
    assert flat.y.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("decides", ["the second key", "a column of the row", "the entity"])
def test_dbinfer_tasks_keep_their_further_keys_and_their_later_entities(tmp_path, decides):
    """Shaped like diginetica/ctr: a query is stamped at its own cutoff, and test queries follow the test date."""
    rng = np.random.default_rng(0)
    queries = pd.DataFrame({"queryId": range(400), "at": day(np.arange(400) / 6.4), "length": rng.random(400)})
    products = pd.DataFrame({"itemId": range(40), "price": rng.random(40)})
    rows = pd.DataFrame({"queryId": range(400), "t": queries["at"], "itemId": rng.integers(40, size=400)})
    rows["market"] = rng.random(400)
    cause = {
        "the second key": rows["itemId"].map(products["price"]),
        "a column of the row": rows["market"],
        "the entity": queries["length"],
    }
    rows["y"] = (cause[decides] > 0.5).astype(int)
    tables = {"Query": (queries, {"pkey": "queryId", "time_col": "at"}), "Product": (products, {"pkey": "itemId"})}
    task = {"entity_table": "Query", "entity_col": "queryId"}
    assert (
        tree_auc(load_relbench(relbench_folder(tmp_path, tables, task, rows[:200], rows[200:]), "mock", False)) > 0.95
    )


def test_the_hub_is_read_at_the_pinned_revision_and_only_relbench_is_frozen(monkeypatch):
    ages = {"rebuilt": -1, "pinned": 1, "first": 90}
    commits = [
        SimpleNamespace(commit_id=k, created_at=official.PINNED_AT - timedelta(days)) for k, days in ages.items()
    ]
    monkeypatch.setattr("huggingface_hub.list_repo_commits", lambda *_, **__: commits)
    monkeypatch.setattr(official, "load_relbench", lambda *arguments: arguments)
    asked = {task.name: task.load() for task in official_suite() if task.benchmark == "relational"}
    assert asked["avs/repeater"] == ("stanford-star/dbinfer/dbinfer-avs", "repeater", False, "pinned")
    assert {name for name, (*_, frozen, _) in asked.items() if frozen} == {n for n in asked if n.startswith("rel-")}


def test_frozen_tasks_hide_later_rows_and_contexts_come_from_training_rows(shop):
    train, test = (
        shop["customers"].assign(t=pd.Timestamp(t), y=np.arange(150) % 2) for t in ("2022-06-01 12:00", "2023-06-01")
    )
    task = RelationalTask(Database(shop, trusted=True), train, test, "customers", "customer_id", "t", "y")
    frozen, rolling = replace(task, frozen_at="2022-06-01").flatten(), task.flatten()
    np.testing.assert_array_equal(frozen.x[150:], frozen.x[:150])
    assert not np.array_equal(rolling.x[150:], rolling.x[:150], equal_nan=True)
    context, queries = split(frozen, 64, 100, seed=0)
    assert len(set(context)) == 64 and context.max() < 150 <= queries.min()
