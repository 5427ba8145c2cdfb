"""Figures that were not measured by this code: the paper's, and peers' on the benchmark folder's tasks."""

from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent

#: Appendix B's headline averages as cited: (family, stage, benchmark, context) -> ROC-AUC
HEADLINES = {
    ("A", "TF12", "single_table", 1024): 0.715,
    ("A", "TF17", "single_table", 1024): 0.703,
    ("B", "all", "single_table", 1024): 0.541,
    ("C", "Large1", "relational", 64): 0.600,
    ("C", "Large1", "relational", 1024): 0.638,
    ("D", "TF17", "relational", 64): 0.605,
    ("D", "TF17", "relational", 1024): 0.631,
    ("E", "all", "relational", 1024): 0.620,
    ("RDB-PFN", "full", "relational", 1024): 0.725,
    ("RDB-PFN", "single-table", "single_table", 1024): 0.800,
}
#: averages for which the paper gives no per-task figures
AVERAGES_ONLY = {
    ("F", "all", "relational", 1024): 0.596,
    ("G", "Large1", "relational", 64): 0.610,
    ("G", "Large1", "relational", 1024): 0.624,
}
KEY = ["family", "stage", "benchmark", "context"]


def published_scores() -> pd.DataFrame:
    """Every per-task figure in Tables 5-9 of Abolhasani and Ganapathy (2026)."""
    return pd.read_csv(HERE / "published_scores.csv")


def published_averages() -> pd.Series:
    """Each family's stages are in training order."""
    per_task = published_scores().groupby(KEY, sort=False)["auc"].mean()
    return pd.concat([per_task, pd.Series(AVERAGES_ONLY)]).rename_axis(KEY)


def reference_scores() -> pd.DataFrame:
    """RDB-PFN's released weights and LightGBM on the benchmark folder, scored by other code (docs/data.md)."""
    return pd.read_csv(HERE / "reference_scores.csv", dtype={"context": str})


def released_rdbpfn() -> pd.DataFrame:
    """The released RDB-PFN under the paper's protocol, in the vocabulary of `scores.csv`."""
    scores = reference_scores()
    scores = scores[
        scores["model"].str.startswith("RDB-PFN")
        & (scores["features"] != "windowed")
        & (scores["protocol"] != "rolling")
    ]
    stage = scores["model"].str.contains("single-table").map({True: "single-table", False: "full"})
    scores = scores.assign(family="RDB-PFN", stage=stage, context=scores["context"].astype(int))
    # Its single-table weights were not measured on frozen rel-f1, so they have no relational average.
    return scores.query("stage == 'full' or benchmark == 'single_table'")[[*KEY, "task", "auc"]]
