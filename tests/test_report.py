from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from relpfn.report import verification
from relpfn.report.published import published_scores
from relpfn.report.results import Results
from relpfn.report.verdicts import bootstrap, verdicts


def test_the_bootstrap_matches_the_normal_interval():
    effect = np.random.default_rng(0).normal(size=(400, 1))
    assert bootstrap(effect) == pytest.approx(effect.mean() + np.array([-1.96, 1.96]) * effect.std() / 20, abs=0.01)


def test_the_paper_reproduces_its_own_collapse_and_level_scores_do_not():
    scores = published_scores().query("family != 'RDB-PFN'").assign(train_seed=0, seed=0)

    def verdict(scores):
        return verdicts(Results("x", Path(), scores, {"suite": "official"})).frame["verdict"]

    assert verdict(scores)["2. All at once collapses"] == "reproduced"
    assert verdict(scores)["5. The warm-up helps"] == "not run"
    level = pd.concat([scores.query("family == 'A'"), scores.query("stage == 'TF16'").assign(family="B", stage="all")])
    assert verdict(level)["2. All at once collapses"] == "not reproduced"


def test_a_wrong_headline_fails_verification(monkeypatch):
    assert len(verification.check_published().frame) == 10
    monkeypatch.setitem(verification.HEADLINES, ("B", "all", "single_table", 1024), 0.543)
    with pytest.raises(verification.Disagreement, match="B, single_table"):
        verification.check_published()


def test_a_small_lead_on_every_published_task_shows_only_when_paired():
    published = published_scores().query("family == 'A' and stage == 'TF17'")
    scores = published.assign(auc=published["auc"] + 0.01, train_seed=0).sample(frac=1, random_state=0)
    table = verdicts(Results("x", Path(), scores, {"suite": "official"})).frame.set_index("measure")
    assert table.loc["A", "verdict"] == "inconclusive"
    assert table.loc["A minus published A", ["95% from", "95% to"]].tolist() == pytest.approx([0.01, 0.01])
    assert table.loc["A minus published A", "verdict"] == "reproduced"


def test_a_summary_never_averages_a_reference_over_two_benchmarks():
    rows = [("A", "single_table", 0.7), ("random forest", "single_table", 0.8), ("random forest", "relational", 0.6)]
    scores = pd.DataFrame(rows, columns=["family", "benchmark", "auc"]).assign(stage="all", context=1024)
    results = Results("x", Path(), scores, {})
    assert results.summary("A", "random forest")[1024].tolist() == [0.7, 0.8]
    assert sorted(results.summary("random forest")[1024]) == [0.6, 0.8]
