"""Read a run: its scores, losses and snapshots, and `record.json`, which says how they were made."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from relpfn.paper.report import Report

SCORE_COLUMNS = ["family", "stage", "benchmark", "task", "context", "train_seed", "seed", "auc", "note"]
LOSS_COLUMNS = ["family", "train_seed", "step", "loss", "base_rate_loss"]
SNAPSHOT_COLUMNS = ["family", "train_seed", "step", "task", "auc"]
LEARNT = 0.02  # log loss below the base rate's; on the plateau a run stays within about 0.015 of it


@dataclass(frozen=True)
class Results:
    folder: Path
    scores: pd.DataFrame
    losses: pd.DataFrame  # empty for a folder that holds scores alone
    record: dict[str, Any]
    snapshots: pd.DataFrame  # empty unless the profile asks for them

    @classmethod
    def read(cls, profile: str, root: str | Path = ".") -> "Results":
        folder = Path(root) / "tables" / profile
        if not (folder / "scores.csv").exists():
            raise FileNotFoundError(f"{folder} has no scores.csv. `make paper PROFILE={profile}` writes it.")
        losses, snapshots = folder / "losses.csv", folder / "snapshots.csv"
        return cls(
            folder,
            read_csv(folder / "scores.csv"),
            read_csv(losses) if losses.exists() else pd.DataFrame(columns=LOSS_COLUMNS),
            json.loads((folder / "record.json").read_text(encoding="utf-8")),
            read_csv(snapshots) if snapshots.exists() else pd.DataFrame(columns=SNAPSHOT_COLUMNS),
        )

    @property
    def profile(self) -> str:
        return str(self.record.get("profile", self.folder.name))

    def summary(self, *families: str) -> pd.DataFrame:
        return summarise(self.scores, *families)

    def save(self, name: str, made: Report | Figure) -> None:
        """A table beside the scores, or a figure in `figures/`."""
        if isinstance(made, Report):
            made.write(self.folder / name)
        else:
            figures = self.folder.parents[1] / "figures" / self.folder.name
            figures.mkdir(parents=True, exist_ok=True)
            made.savefig(figures / f"{name}.png", dpi=110)


def read_csv(path: Path) -> pd.DataFrame:
    """A task or a family may be called 007, or NA."""
    names = dict.fromkeys(("family", "stage", "task", "note"), "str")
    return pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""])


def summarise(scores: pd.DataFrame, *families: str) -> pd.DataFrame:
    """Mean ROC-AUC at each context, with each family's stages in the order in which it met them.

    Of a reference model, only the benchmarks that all of `families` were scored on are shown.
    """
    chosen = [scores[scores["family"] == family] for family in families or scores["family"].unique()]
    present = [rows for rows in chosen if len(rows)]
    rows = pd.concat(present or [scores.head(0)])
    if families and present and (common := set.intersection(*(set(part["benchmark"]) for part in present))):
        rows = rows[rows["benchmark"].isin(common)]
    model = ["family", "stage", "benchmark"]
    in_order = pd.MultiIndex.from_frame(rows[model].drop_duplicates())
    return rows.groupby([*model, "context"])["auc"].mean().unstack().reindex(in_order).round(3)


def plateau_exits(losses: pd.DataFrame) -> pd.Series:
    """For each family and seed, the step by which it had left the base-rate plateau; NaN if it ended there.

    That is the first step at which the last tenth of a run beat the base rate by `LEARNT`, if its last quarter did too.
    """
    exits = {}
    for run, curve in losses.groupby(["family", "train_seed"], sort=False):
        gain = curve["base_rate_loss"] - curve["loss"]
        is_off = gain.rolling(max(1, len(gain) // 10)).mean() > LEARNT
        ends_off = gain.tail(max(1, len(gain) // 4)).mean() > LEARNT
        exits[run] = curve["step"][is_off].min() if ends_off else np.nan
    index = pd.MultiIndex.from_tuples(list(exits), names=["family", "train_seed"])
    return pd.Series(list(exits.values()), index, float, "left the plateau by step")
