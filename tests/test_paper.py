import shutil

import joblib
import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import log_loss

from relpfn.model.trainer import Batch
from relpfn.paper import experiment as module
from relpfn.paper.experiment import Experiment
from relpfn.paper.families import FAMILIES, Schedule
from relpfn.paper.learning import base_rate_loss
from relpfn.paper.profile import Profile
from relpfn.report.results import Results, record_results
from relpfn.report.verification import Disagreement, check_ours
from relpfn.report.write import write_report
from relpfn.settings import read_settings


def project(root, folder, shop):
    """A checkout with a very small profile, and a benchmark folder with one broken task."""
    profile = yaml.safe_load((root / "params/smoke.yaml").read_text())
    profile["corpora"]["single"]["stages"] = {"TF07": {"count": 9, "columns": 7}, "TF08": {"count": 8, "columns": 8}}
    for stage in profile["corpora"]["relational"]["stages"].values():
        stage["count"] = 2
    (folder / "params").mkdir(parents=True)
    (folder / "params/tiny.yaml").write_text(yaml.safe_dump(profile | {"suite": "data"}, sort_keys=False))
    singles, database = folder / "data/single_table", folder / "data/relational/shop"
    for path in (singles, database / "tables", database / "tasks/churn"):
        path.mkdir(parents=True)
    shop["orders"][:90][["amount", "channel"]].assign(target=np.arange(90) % 2).to_parquet(singles / "=a_b&c.parquet")
    (singles / "broken.parquet").write_text("not a table")
    for name, df in shop.items():
        df.to_parquet(database / f"tables/{name}.parquet")
    for part, cutoff in (("train", "2022-06-01"), ("test", "2023-01-01")):
        rows = shop["customers"].assign(cutoff=pd.Timestamp(cutoff), y=np.arange(150) % 2)
        rows.to_parquet(database / f"tasks/churn/{part}.parquet")
    task = {"entity_table": "customers", "entity_column": "customer_id", "time_column": "cutoff", "target": "y"}
    (database / "tasks/churn/task.yaml").write_text(yaml.safe_dump(task))
    return folder


def test_a_run_writes_every_table_and_redoes_only_what_changed(root, tmp_path, shop, monkeypatch):
    results = record_results(Experiment("tiny", root=project(root, tmp_path, shop), jobs=1))
    write_report(results)
    tables = tmp_path / "tables/tiny"
    assert len(list(tables.glob("table?.*"))) == 27 and len(list((tmp_path / "figures/tiny").iterdir())) == 6
    assert "Not run: broken" in (tables / "table1.md").read_text() and "not run" in (tables / "table6.csv").read_text()
    assert "'=a_b&c" in (tables / "table5.csv").read_text() and r"=a\_b\&c" in (tables / "table5.tex").read_text()
    assert len(check_ours(results).frame) > 20
    assert results.losses.groupby("family")["step"].max().to_dict() == {
        name: 3 if name in ("A", "B", "B-padded", "G") else 4 for name in ("A", "B", "B-padded", "C", "E", "F", "G")
    }
    (tables / "losses.csv").unlink()
    write_report(Results.read("tiny", tmp_path))  # scores alone are enough
    results.scores.loc[0, "auc"] += 0.01
    with pytest.raises(Disagreement, match="A TF07"):
        check_ours(results)

    trained, original = [], module.train
    monkeypatch.setattr(
        module, "train", lambda *args: trained.append(args[-1].name.split("-seed")[0]) or original(*args)
    )
    path = tmp_path / "params/tiny.yaml"
    profile = yaml.safe_load(path.read_text())
    profile["corpora"]["relational"]["stages"]["SALT"]["count"] = 3
    path.write_text(yaml.safe_dump(profile, sort_keys=False))
    Experiment("tiny", root=tmp_path, jobs=1).run()
    assert sorted(trained) == ["C", "E", "F"]


def test_a_study_reports_the_claims_that_its_families_test(root, tmp_path, shop):
    path = project(root, tmp_path, shop) / "params/tiny.yaml"
    path.write_text(path.read_text() + "study: true\nfamilies: [C, D]\n")  # D needs A, which is not named
    write_report(record_results(Experiment("tiny", root=tmp_path, jobs=1)))
    assert not list((tmp_path / "tables/tiny").glob("table*"))
    written = pd.read_csv(tmp_path / "tables/tiny/verdicts.csv", index_col="measure")
    assert written["verdict"].ne("not run").to_dict() == {"C minus RDB-PFN": False, "D minus C": True}


def test_the_base_rate_loss_is_the_log_loss_of_a_constant_guess():
    target = np.array([[1, 1, 1, 0, 1, 0], [0, 0, 0, 0, 0, 1]], float)
    expected = log_loss([1, 0, 0, 1], [4 / 6, 4 / 6, 1 / 6, 1 / 6])
    assert base_rate_loss(Batch(np.zeros((2, 6, 1)), target, 4)) == pytest.approx(expected)


def test_a_dask_cluster_gives_the_scores_of_a_serial_run(root, tmp_path, shop):
    from distributed import Client

    serial = project(root, tmp_path / "serial", shop)
    shutil.copytree(serial, tmp_path / "cluster")
    expected = Experiment("tiny", root=serial, jobs=1).run("A", "E").drop(columns="note")
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None), joblib.parallel_config("dask", n_jobs=-1):
        found = Experiment("tiny", root=tmp_path / "cluster", jobs=None).run("A", "E").drop(columns="note")
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_twins_get_the_same_tasks_and_steps():
    stages = {f"TF{width}": np.full((count, 16, width), 1.0) for width, count in ((3, 21), (4, 9), (5, 30))}
    for offset, tasks in enumerate(stages.values()):
        tasks[..., -1] = 100 * offset + np.arange(len(tasks))[:, None]
    seen, widths = {}, {}
    for name in ("A", "B", "B-padded", "A-reversed"):
        schedule = Schedule(FAMILIES[name], stages, 8, seed=0)
        batches = [schedule.batch_at(step) for step in range(max(schedule.checkpoints.values()))]
        seen[name] = len(batches), sorted(np.concatenate([batch.target[:, 0] for batch in batches]))
        widths[name] = [batch.x.shape[2] for batch in batches]
    assert seen["A"] == seen["B"] == seen["B-padded"] == seen["A-reversed"] and len(seen["A"][1]) == 60
    assert widths["A"] == sorted(widths["B"]) == widths["A-reversed"][::-1] != widths["B"]
    assert set(widths["B-padded"]) == {4}


def test_full_profiles_have_the_paper_counts_and_typos_are_errors(root, tmp_path):
    for name in ("overnight", "paper", "paper-subset"):
        corpora = read_settings(Profile, root / f"params/{name}.yaml").corpora.values()
        assert [sum(stage.count for stage in corpus.stages.values()) for corpus in corpora] == [13_300, 5_500]
    (tmp_path / "p.yaml").write_text((root / "params/smoke.yaml").read_text().replace("rate:", "rte:"))
    with pytest.raises(ValueError, match="optimiser.rte"):
        read_settings(Profile, tmp_path / "p.yaml")
