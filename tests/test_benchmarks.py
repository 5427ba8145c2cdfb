"""The official loaders, run through the real libraries on small local data."""

import gzip
import hashlib
import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import yaml
from sklearn.datasets import _openml

from relpfn import Database
from relpfn.paper.suites.official import load_openml, load_relbench, official_suite
from relpfn.paper.suites.tasks import RelationalTask, split
from relpfn.report.published import published_scores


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


def test_relbench_comes_frozen_and_without_label_columns(tmp_path):
    def day(*numbers):
        return pd.Timestamp("2020-01-01") + pd.to_timedelta(list(numbers), "D")

    (tmp_path / "db").mkdir()
    (tmp_path / "tasks/churn").mkdir(parents=True)
    pd.DataFrame({"id": [0, 1], "answer": [0, 1]}).to_parquet(tmp_path / "db/users.parquet")
    pd.DataFrame({"user": [0, 1, 1, 1], "at": day(1, 2, 3, 50)}).to_parquet(tmp_path / "db/visits.parquet")
    tables = {"users": {"pkey": "id"}, "visits": {"time_col": "at", "fkeys": {"user": "users"}}}
    manifest = {"name": "tiny", "val_timestamp": "2020-01-20", "test_timestamp": "2020-02-01", "tables": tables}
    (tmp_path / "manifest.yaml").write_text(yaml.safe_dump(manifest))
    task = {"name": "churn", "kind": "external", "task_type": "binary_classification", "entity_table": "users"}
    task |= {"entity_col": "user", "target_col": "y", "time_col": "t", "remove_columns": [["users", "answer"]]}
    (tmp_path / "tasks/churn/manifest.yaml").write_text(yaml.safe_dump(task))
    for part, cutoff in (("train", 10), ("test", 90)):
        pd.DataFrame({"user": [0, 1], "t": day(cutoff, cutoff), "y": [0, 1]}).to_parquet(
            tmp_path / f"tasks/churn/{part}.parquet"
        )

    loaded = load_relbench(str(tmp_path), "churn")
    assert "answer" not in loaded.db.tables["users"].df
    flat = loaded.flatten()
    np.testing.assert_array_equal(flat.x[2:], flat.x[:2])
    assert flat.y.tolist() == [0, 1, 0, 1]


def test_frozen_tasks_hide_later_rows_and_contexts_come_from_training_rows(shop):
    train, test = (
        shop["customers"].assign(t=pd.Timestamp(t), y=np.arange(150) % 2) for t in ("2022-06-01 12:00", "2023-06-01")
    )
    task = RelationalTask(Database(shop), train, test, "customers", "customer_id", "t", "y")
    frozen, rolling = replace(task, frozen_at="2022-06-01").flatten(), task.flatten()
    np.testing.assert_array_equal(frozen.x[150:], frozen.x[:150])
    assert not np.array_equal(rolling.x[150:], rolling.x[:150], equal_nan=True)
    context, queries = split(frozen, 64, 100, seed=0)
    assert len(set(context)) == 64 and context.max() < 150 <= queries.min()
