"""The experiment, as a researcher changes it."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from safetensors.torch import load_file
from sklearn.metrics import log_loss

from relpfn.model.trainer import Batch, Optimiser
from relpfn.paper.cache import cache_key
from relpfn.paper.experiment import Experiment
from relpfn.paper.family import Family, Schedule
from relpfn.paper.matrices import store_matrices
from relpfn.paper.notebooks import run_as_script
from relpfn.paper.profile import Corpus, Profile, Stage
from relpfn.paper.record import record_scores
from relpfn.paper.results import Results, summarise
from relpfn.paper.suites import SingleTask, SuiteTask
from relpfn.paper.training import Training, base_rate_loss
from relpfn.prior.plurel import generator
from relpfn.settings import read_settings

TINY = """
base: smoke
suite: data
must_learn: false
backbone: {width: 8, hidden: 8}
scoring: {contexts: [16, 32], queries: 40}
corpora:
  single: {rows: 32, targets: 1, stages: {TF03: {count: 9}, TF04: {count: 8}, TF05: null}}
  relational: {rows: 32, targets: 2, stages: {SALT: {count: 2}, Small1: {count: 2}, Small2: null}}
"""


@pytest.fixture(scope="module")
def template(root, tmp_path_factory):
    """A checkout with a very small profile, and a suite with an awkward name and a broken task."""
    folder, rng = tmp_path_factory.mktemp("a checkout"), np.random.default_rng(0)
    shutil.copytree(root / "params", folder / "params")
    shutil.copytree(root / "notebooks", folder / "notebooks", ignore=shutil.ignore_patterns("*.ipynb"))
    (folder / "params/tiny.yaml").write_text(TINY)
    singles, database = folder / "data/single_table", folder / "data/relational/shop"
    for path in (singles, database / "tables", database / "tasks/churn"):
        path.mkdir(parents=True)
    pd.DataFrame({"x": rng.random(90), "target": np.arange(90) % 2}).to_parquet(singles / "=a_b&c.parquet")
    (singles / "broken.parquet").write_text("not a table")
    customers = pd.DataFrame({"customer_id": range(90), "age": rng.random(90)})
    orders = pd.DataFrame({"customer_id": rng.integers(90, size=300), "at": pd.date_range("2022-01-01", periods=300)})
    customers.to_parquet(database / "tables/customers.parquet")
    orders.to_parquet(database / "tables/orders.parquet")
    for part, cutoff in (("train", "2022-06-01"), ("test", "2022-10-01")):
        rows = customers[["customer_id"]].assign(cutoff=pd.Timestamp(cutoff), y=np.arange(90) % 2)
        rows.to_parquet(database / f"tasks/churn/{part}.parquet")
    task = {"entity_table": "customers", "entity_column": "customer_id", "time_column": "cutoff", "target": "y"}
    (database / "tasks/churn/task.yaml").write_text(yaml.safe_dump(task))
    Experiment("tiny", root=folder, jobs=1).matrices()
    return folder


@pytest.fixture
def project(template, tmp_path):
    return shutil.copytree(template, tmp_path / "a checkout")


@pytest.fixture
def trained(monkeypatch):
    """The names of the families that really train from now on."""
    names, run = [], Training.run
    monkeypatch.setattr(Training, "run", lambda self, device: names.append(self.family.name) or run(self, device))
    return names


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_plain_python_runs_the_notebooks_and_writes_every_table(project, tmp_path):
    for name in ("IPython", "ipykernel", "jupytext", "papermill"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('no Jupyter on this machine')")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    command = [sys.executable, "-m", "relpfn", "run", "tiny", "--jobs", "1", "--families", "A"]
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Running 03_family_a" in done.stderr and "04_family_b" not in done.stderr
    tables = project / "tables/tiny"
    assert len(list(tables.glob("table?.*"))) == 27 and len(list((project / "figures/tiny").iterdir())) == 5
    assert "Not run: broken" in (tables / "table1.md").read_text() and "not run" in (tables / "table6.csv").read_text()
    assert "'=a_b&c" in (tables / "table5.csv").read_text() and r"=a\_b\&c" in (tables / "table5.tex").read_text()


def test_workers_train_the_family_that_was_given(project):
    experiment = Experiment("tiny", root=project, jobs=2)
    a = experiment.families["A"]
    mine = replace(a, name="mine", phases={"late": ["TF04"], "early": ["TF03"]}, passes=2)
    scores = experiment.run(a, mine)
    assert experiment.losses(a, mine).groupby("family")["step"].max().to_dict() == {"A": 3, "mine": 6}
    assert summarise(scores).index.get_level_values("stage").tolist() == ["TF03", "TF04", "late", "early"]


def test_a_changed_value_reruns_and_nothing_else_does(project, trained):
    def run():
        trained.clear()
        Experiment("tiny", root=project, jobs=1).run("A", "B", "C", "D", "E")
        return sorted(trained)

    assert run() == ["A", "B", "C", "E"]
    generation, family_b = project / "notebooks/01_generation.py", project / "notebooks/04_family_b.py"
    edit(generation, "def from_a_table(rng, stage, rows):", 'def from_a_table(rng, stage, rows):\n    """Said anew."""')
    edit(family_b, "families = [B,", 'families = [replace(B, name="new", passes=2), B,')
    assert run() == []
    edit(project / "params/tiny.yaml", "SALT: {count: 2}", "SALT: {count: 3}")
    assert run() == ["C", "E"]
    edit(
        project / "notebooks/03_family_a.py",
        'A = Family("A", "single_table", single,',
        'A = Family("A", "single_table", single, rate=0.1,',
    )
    assert run() == ["A", "B", "E"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_patched_generator_makes_a_new_corpus(project, monkeypatch, jobs):
    experiment = Experiment("tiny", root=project, jobs=jobs)
    corpus = experiment.notebook("01_generation").single
    before = experiment.generate(corpus)["TF03"].load()
    monkeypatch.setattr(generator, "finish", lambda rng, node: rng.integers(2, size=len(node.values)))
    after = experiment.generate(corpus)["TF03"].load()
    assert len(np.unique(after)) <= 3 < len(np.unique(before))


def test_a_notebook_function_is_known_by_its_code_and_what_it_reads():
    def key(source):
        names = {"__name__": "__main__"}
        exec(source, names)
        return cache_key(names["f"])

    source = "rare = 0.01\ndef g(x): return x < rare\ndef f(x):\n    return [g(v) + 1 for v in x]"
    assert key(source) == key(source.replace("f(x):", "f(x):\n    'Why.'\n    # and how"))
    assert len({key(source), key(source.replace("0.01", "0.02")), key(source.replace("+ 1", "+ 2"))}) == 3


def test_a_family_that_does_not_learn_stops_its_notebook(project):
    edit(project / "params/tiny.yaml", "must_learn: false", "must_learn: true")
    with pytest.raises(AssertionError, match="did not learn.*'G'"):
        run_as_script(project / "notebooks/09_family_g.py", {"profile": "tiny", "jobs": 1})


def test_a_run_in_pieces_adds_up_and_other_settings_start_afresh(project):
    def record(family, seeds):
        experiment = Experiment("tiny", root=project, jobs=1, seeds=seeds)
        record_scores(experiment, experiment.run(family), [experiment.families[family]])
        results = Results.read("tiny", project)
        runs = [set(zip(rows["family"], rows["train_seed"], strict=True)) for rows in (results.scores, results.losses)]
        assert runs[0] == runs[1]
        return runs[0]

    edit(project / "params/tiny.yaml", "suite:", "train_seeds: 2\nsuite:")
    record("A", [0]), record("B", [1])
    assert record("A", [1]) == {("A", 0), ("A", 1), ("B", 1)}
    edit(project / "params/tiny.yaml", "queries: 40", "queries: 30")
    assert record("B", [0]) == {("B", 0)}


def test_the_record_names_the_machine_of_every_piece(project, monkeypatch):
    def record(family, machine):
        monkeypatch.setattr("relpfn.paper.record.hardware", lambda device: machine)
        experiment = Experiment("tiny", root=project, jobs=1)
        record_scores(experiment, experiment.run(family), [experiment.families[family]])
        return Results.read("tiny", project).record["hardware"]

    assert record("A", "laptop") == "laptop"
    assert record("B", "server") == "laptop | server"
    assert record("A", "one that only reads the cache") == "laptop | server"


def test_a_task_that_kills_its_process_is_not_run_and_the_next_one_is(tmp_path):
    tasks = [
        SuiteTask("single_table", "huge", lambda: os.kill(os.getpid(), signal.SIGKILL)),
        SuiteTask("single_table", "fine", lambda: SingleTask(pd.DataFrame({"x": [1, 2]}), pd.Series([0, 1]))),
    ]
    huge, fine = store_matrices(tasks, tmp_path).values()
    assert huge.startswith("not run") and "memory" in huge and fine.exists()


@pytest.mark.parametrize(("gigabytes", "at_once"), [(4, 1), (12, 2), (80, 6)])
def test_a_gpu_takes_the_trainings_that_fit_and_leaves_the_cores_to_the_rest(project, monkeypatch, gigabytes, at_once):
    experiment, asked = Experiment("tiny", root=project), []
    experiment.device, workers = torch.device("cuda"), experiment._workers
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gigabytes * 2**30))
    monkeypatch.setattr("relpfn.paper.experiment.cpu_count", lambda: 6)
    monkeypatch.setattr(experiment, "_workers", lambda jobs: asked.append(jobs) or workers(1))
    monkeypatch.setattr(Training, "run", lambda self, device: None)
    experiment.train(experiment.families["A"])
    experiment.score_classifiers(experiment.notebook("03_family_a").references, "single_table")
    assert asked == [-1, at_once, -1]


def test_a_device_that_is_absent_is_refused(project):
    with pytest.raises(ValueError, match="no device 'cuda:99'"):
        Experiment("tiny", root=project, device="cuda:99")


def test_a_snapshot_is_the_run_that_stopped_there_and_leaves_the_end_as_it_was(project):
    plain = Experiment("tiny", root=project, jobs=1, device="cpu")
    edit(project / "params/tiny.yaml", "suite:", "snapshots: 3\nsuite:")
    watched = Experiment("tiny", root=project, jobs=1, device="cpu")
    a, b = plain.families["A"], plain.families["B"]
    short, whole = plain.train(replace(a, phases={"TF03": ["TF03"]}), b)
    watched_a, watched_b = watched.train(a, b)
    for found, expected in ((watched_a.snapshot_files[2], short), (watched_b.last_checkpoint, whole)):
        torch.testing.assert_close(load_file(found), load_file(expected.last_checkpoint), rtol=0, atol=0)

    scores = watched.run(b)
    record_scores(watched, scores, [b])
    curve = Results.read("tiny", project).snapshots.dropna().set_index("step")["auc"]
    assert curve.index.tolist() == [1, 2, 3] and curve[3] == scores["auc"].max()
    assert plain.snapshots(b).empty


def test_a_dask_cluster_gives_the_scores_of_a_serial_run(project, tmp_path):
    from distributed import Client

    cluster = shutil.copytree(project, tmp_path / "cluster")
    expected = Experiment("tiny", root=project, jobs=1).run("A", "E")
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None), joblib.parallel_config("dask", n_jobs=-1):
        found = Experiment("tiny", root=cluster, jobs=None).run("A", "E")
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_the_base_rate_loss_is_the_log_loss_of_a_constant_guess():
    target = np.array([[1, 1, 1, 0, 1, 0], [0, 0, 0, 0, 0, 1]], float)
    expected = log_loss([1, 0, 0, 1], [4 / 6, 4 / 6, 1 / 6, 1 / 6])
    assert base_rate_loss(Batch(np.zeros((2, 6, 1)), target, 4)) == pytest.approx(expected)


def test_twins_get_the_same_examples_and_steps(root):
    families = Experiment("smoke", root=root).families
    stages = {f"TF0{width}": np.full((count, 16, width), 1.0) for width, count in ((3, 21), (4, 9), (5, 30))}
    for offset, examples in enumerate(stages.values()):
        examples[..., -1] = 100 * offset + np.arange(len(examples))[:, None]
    seen, widths = {}, {}
    for name in ("A", "B", "B-padded", "A-reversed"):
        schedule = Schedule(families[name], stages, seed=0)
        batches = [schedule.batch_at(step) for step in range(max(schedule.checkpoints.values()))]
        seen[name] = len(batches), sorted(np.concatenate([batch.target[:, 0] for batch in batches]))
        widths[name] = [batch.x.shape[2] for batch in batches]
    assert seen["A"] == seen["B"] == seen["B-padded"] == seen["A-reversed"] and len(seen["A"][1]) == 60
    assert widths["A"] == sorted(widths["B"]) == widths["A-reversed"][::-1] != widths["B"]
    assert set(widths["B-padded"]) == {4}


def test_an_unknown_stage_is_named():
    with pytest.raises(ValueError, match="'TF11'"):
        Family("X", "single_table", Corpus({"TF10": Stage(1)}, Optimiser("muon", 0.1)), {"all": ["TF11"]})


def test_every_profile_opens_with_its_families_and_typos_are_errors(root, tmp_path):
    for path in set((root / "params").glob("*.yaml")) - {root / "params/model.yaml"}:
        experiment = Experiment(path.stem, root=root)
        assert set(experiment.profile.families) <= set(experiment.families)
    for name in ("overnight", "paper"):
        corpora = read_settings(Profile, root / f"params/{name}.yaml").corpora.values()
        assert [sum(stage.count for stage in corpus.stages.values()) for corpus in corpora] == [13_300, 5_500]
    (tmp_path / "p.yaml").write_text((root / "params/smoke.yaml").read_text().replace("rate:", "rte:"))
    with pytest.raises(ValueError, match="optimiser.rte"):
        read_settings(Profile, tmp_path / "p.yaml")
