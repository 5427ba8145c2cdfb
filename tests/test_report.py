"""The analysis and verification notebooks, run on scores whose answers are known."""

import json
import shutil
from dataclasses import asdict
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from relpfn.paper import published
from relpfn.paper.experiment import Experiment
from relpfn.paper.notebooks import import_notebook, run_as_script
from relpfn.paper.profile import Profile
from relpfn.paper.results import LOSS_COLUMNS, SNAPSHOT_COLUMNS, Results, plateau_exits, summarise
from relpfn.paper.runner import write_reports
from relpfn.settings import read_settings


@pytest.fixture
def project(root, tmp_path, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    shutil.copytree(root / "notebooks", tmp_path / "notebooks", ignore=shutil.ignore_patterns("*.ipynb"))
    shutil.copytree(root / "tables", tmp_path / "tables")
    return tmp_path


def analyse(project, results):
    run_as_script(project / "notebooks/10_analysis.py", {"results": results, "write": True})


def verify(project):
    run_as_script(project / "notebooks/11_verification.py", {"results": "paper"})


def verdicts_of(project, scores, losses=()):
    folder = project / "tables/made"
    folder.mkdir(exist_ok=True)
    scores.assign(train_seed=0, seed=0).to_csv(folder / "scores.csv", index=False)
    pd.DataFrame(losses, columns=LOSS_COLUMNS).to_csv(folder / "losses.csv", index=False)
    settings = {"backbone": {}, "families": list("ABCDEFG"), "study": True}
    (folder / "record.json").write_text(json.dumps({"suite": "official", "settings": settings}))
    analyse(project, "made")
    assert not list(folder.glob("table*"))
    return pd.read_csv(folder / "verdicts.csv", index_col="measure")


def test_the_committed_tables_are_what_the_notebooks_write(root, project):
    for path in (project / "tables/paper").iterdir():
        if path.name not in ("scores.csv", "losses.csv", "snapshots.csv", "record.json"):
            path.unlink()
    write_reports(project, "paper", None)
    ours, written = ({p.name: p.read_text() for p in (at / "tables/paper").iterdir()} for at in (root, project))
    assert ours == written


def test_each_committed_training_has_the_profiles_settings_and_is_scored_on_every_task(root):
    run, profile = Results.read("paper", root), read_settings(Profile, root / "params/paper.yaml")
    assert run.record["settings"] == json.loads(json.dumps(asdict(profile)))
    tasks = run.scores.groupby("benchmark")["task"].nunique()
    for (family, seed, benchmark), scores in run.scores.groupby(["family", "train_seed", "benchmark"]):
        assert scores.dropna(subset="auc")["task"].nunique() == tasks[benchmark], (family, seed)
    steps = run.snapshots.groupby(["family", "train_seed"])["step"].nunique()
    # E does not start from random weights, and G has no twin to be compared with on the way.
    watched = plateau_exits(run.losses.query("family not in ['E', 'G']")).index
    assert steps.drop("G", errors="ignore").to_dict() == dict.fromkeys(watched, profile.snapshots)


def test_a_piece_of_a_run_is_shown_and_verified_without_the_other_families(root, project):
    for name in ("scores.csv", "losses.csv", "snapshots.csv"):
        path = project / "tables/paper" / name
        pd.read_csv(path).query("family == 'F'").to_csv(path, index=False)
    write_reports(project, "paper", None)
    assert set(pd.read_csv(project / "tables/paper/answers.csv")["verdict"]) == {"not run"}
    shared = Experiment("smoke", root=root).notebook("03_family_a")
    figure = shared.plot_stages(Results.read("paper", project), "C", ["F"])
    assert [label.get_text() for label in figure.legends[0].texts] == ["F"]


def test_the_readme_gives_the_verdicts_of_the_committed_run(root):
    _, _, table = (root / "tables/paper/answers.md").read_text(encoding="utf-8").partition("\n\n")
    assert table.count("\n") == 2 + 5 and table in (root / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("lasting_gap", "once_both_have_left"), [(0.0, "holds"), (0.15, "fails")])
def test_the_plateau_explanation_fails_if_the_shuffled_runs_stay_behind(project, lasting_gap, once_both_have_left):
    losses, snapshots = [], []
    for family, leaves, level in (("A", 30, 0.75), ("B", 60, 0.75 - lasting_gap)):
        for seed in range(5):
            losses += [(family, seed, step, 0.6 if step < leaves else 0.3, 0.6) for step in range(1, 101)]
            for step, task in product((20, 40, 80), "xy"):
                snapshots.append((family, seed, step, task, 0.55 if step < leaves else level))
    folder = project / "tables/paper"
    pd.DataFrame(losses, columns=LOSS_COLUMNS).to_csv(folder / "losses.csv", index=False)
    pd.DataFrame(snapshots, columns=SNAPSHOT_COLUMNS).to_csv(folder / "snapshots.csv", index=False)
    run_as_script(project / "notebooks/12_plateau.py", {"write": True})
    gaps = pd.read_csv(folder / "plateau_gap.csv")
    assert gaps["gap"].tolist() == pytest.approx([0, 0.2, lasting_gap])
    assert gaps["prediction"].tolist() == ["holds", "holds", once_both_have_left]
    assert pd.read_csv(folder / "plateau_order.csv")["p"].tolist() == pytest.approx([0.5**5], abs=0.0005)


def test_the_bootstrap_matches_the_normal_interval(root):
    effect = np.random.default_rng(0).normal(size=(400, 1))
    interval = import_notebook(root / "notebooks/10_analysis.py").bootstrap(effect)
    assert interval == pytest.approx(effect.mean() + np.array([-1.96, 1.96]) * effect.std() / 20, abs=0.01)


def test_the_paper_reproduces_its_own_collapse_unless_b_never_learnt(project):
    scores = published.published_scores().query("family != 'RDB-PFN'")
    verdict = verdicts_of(project, scores)["verdict"]
    assert (verdict["A minus B"], verdict["E minus F"]) == ("reproduced", "not run")
    flat = [("B", 0, step, 0.6, 0.6) for step in range(20)]
    assert verdicts_of(project, scores, flat)["verdict"]["A minus B"] == "B never left the plateau"


def test_a_small_lead_on_every_task_shows_only_when_paired_and_is_no_collapse(project):
    last = published.published_scores().query("family == 'A' and stage == 'TF17'")
    ahead = last.assign(auc=last["auc"] + 0.01).sample(frac=1, random_state=0)
    table = verdicts_of(project, pd.concat([ahead, last.assign(family="B", stage="all")]))
    assert table.loc["A minus published A", ["95% from", "95% to"]].tolist() == pytest.approx([0.01, 0.01])
    verdicts = table.loc[["A", "A minus published A", "A minus B"], "verdict"]
    assert verdicts.tolist() == ["inconclusive", "reproduced", "not reproduced"]


@pytest.mark.parametrize("number", range(1, 10))
def test_an_emptied_table_fails_verification(project, number):
    for path in (project / "tables/paper").glob(f"table{number}.*"):
        path.write_text(path.read_text().splitlines()[0])
    with pytest.raises(AssertionError, match=f"table{number}.* is missing"):
        verify(project)


def test_a_changed_score_or_file_or_headline_fails_verification(project, monkeypatch):
    verify(project)
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="0.543"):
        patch.setitem(published.HEADLINES, ("B", "all", "single_table", 1024), 0.543)
        verify(project)
    scores = pd.read_csv(project / "tables/paper/scores.csv")
    one_cell = scores.query("family == 'A' and stage == 'TF07' and task == 'albert'").index  # every seed of it
    scores.loc[one_cell, "auc"] += 0.002  # too little to move an average
    scores.to_csv(project / "tables/paper/scores.csv", index=False)
    with pytest.raises(AssertionError, match="A TF07"):
        verify(project)
    latex = project / "tables/paper/table1.tex"
    latex.write_text(latex.read_text().replace("0.567", "0.568"))
    with pytest.raises(AssertionError, match="files of table1"):
        verify(project)


def test_the_step_at_which_a_run_left_the_plateau():
    gains = {"late": [0] * 12 + [0.1] * 8, "never": [0.005] * 20, "fell back": [0.1] * 10 + [0] * 10}
    rows = [(name, 0, step, 0.6 - gain, 0.6) for name, run in gains.items() for step, gain in enumerate(run)]
    np.testing.assert_array_equal(plateau_exits(pd.DataFrame(rows, columns=LOSS_COLUMNS)), [12, np.nan, np.nan])


def test_a_summary_never_averages_a_reference_over_two_benchmarks():
    rows = [("A", "single_table", 0.7), ("random forest", "single_table", 0.8), ("random forest", "relational", 0.6)]
    scores = pd.DataFrame(rows, columns=["family", "benchmark", "auc"]).assign(stage="all", context=1024)
    assert summarise(scores, "A", "random forest")[1024].tolist() == [0.7, 0.8]
    assert sorted(summarise(scores, "random forest")[1024]) == [0.6, 0.8]
