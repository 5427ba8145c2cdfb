"""Which of the paper's claims hold? Each is a difference in ROC-AUC, with a paired bootstrap interval.

A claim is reproduced if the whole interval supports it, not reproduced if the whole interval contradicts it, and
inconclusive otherwise. What counts as support is fixed by the published figures, and does not depend on ours.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from relpfn.paper.families import FAMILIES
from relpfn.report.formats import NOT_RUN, Report
from relpfn.report.published import published_per_task
from relpfn.report.results import Results

DRAWS = 10_000


@dataclass(frozen=True)
class Claim:
    text: str
    first: str
    second: str | None
    published: float
    least: float  # the smallest value of first - second that bears the claim out

    @property
    def measure(self) -> str:
        return self.first + (f" minus {self.second}" if self.second else "")


def gap(text: str, first: str, second: str, published: float) -> Claim:
    """A claimed gap holds if ours is at least half as large."""
    return Claim(text, first, second, published, published / 2)


CLAIMS = (
    Claim("1. The width curriculum reaches 0.703", "A", None, 0.703, 0.703),
    # Tasks differ far more than models do. The paper's per-task figures let that be paired away.
    Claim("1. ... paired with the published, task by task", "A", "published A", 0.0, 0.0),
    gap("2. All at once collapses", "A", "B", 0.162),
    gap("2. ... with zero-padded batches", "A", "B-padded", 0.162),
    Claim("3. PluRel can stand in for RDB-PFN's prior", "C", "RDB-PFN", -0.086, -0.086),
    Claim("4. A single-table model nearly matches", "D", "C", -0.007, -0.02),
    gap("5. The warm-up helps", "E", "F", 0.024),
    gap("5. Relational order helps", "C", "F", 0.042),
    # (E - F) - (C - F): the paper's own figures give this a negative sign.
    Claim("5. The warm-up matters more than order", "E", "C", -0.018, 0.0),
    gap("5. Rel-SALT adds something", "C", "G", 0.014),
)


def claims_about(*measures: str) -> list[Claim]:
    """The claims that rest on these measures, such as "A minus B"."""
    return [claim for claim in CLAIMS if claim.measure in measures]


def claims_within(families: Sequence[str]) -> list[Claim]:
    """The claims that a run of these families can test."""
    return [claim for claim in CLAIMS if {claim.first, claim.second}.intersection(FAMILIES) <= set(families)]


ORDERING_CLAIMS = (
    *claims_about("A minus B", "A minus B-padded"),
    gap("2. ... at half the learning rate", "A-slow", "B-slow", 0.162),
    gap("2. ... with three passes", "A-3x", "B-3x", 0.162),
    Claim("Narrow to wide beats wide to narrow", "A", "A-reversed", np.nan, 0.0),
)


def verdicts(results: Results, claims: Sequence[Claim] = CLAIMS) -> Report:
    rows = {}
    for claim in claims:
        benchmark = FAMILIES[claim.first].benchmark
        effect = final_scores(results, claim.first, benchmark)
        if claim.second:
            effect = effect - final_scores(results, claim.second, benchmark)
        row = {"measure": claim.measure, "published": claim.published}
        row["holds from"] = claim.least
        effect = effect.dropna(axis=1, how="all").dropna()
        if effect.empty:
            rows[claim.text] = row | {"verdict": NOT_RUN}
            continue
        low, high = bootstrap(effect.to_numpy())
        verdict = "reproduced" if low >= claim.least else "not reproduced" if high < claim.least else "inconclusive"
        if claim.second is None and results.record["suite"] == "embedded":
            verdict = "other tasks"  # a level, unlike a gap, says nothing about different tasks
        measured = {"ours": effect.to_numpy().mean(), "95% from": low, "95% to": high}
        rows[claim.text] = (
            row | measured | {"tasks": str(len(effect)), "seeds": str(effect.shape[1]), "verdict": verdict}
        )
    columns = ["measure", "published", "holds from", "ours", "95% from", "95% to", "tasks", "seeds", "verdict"]
    frame = pd.DataFrame.from_dict(rows, orient="index").reindex(index=list(rows), columns=columns).rename_axis("claim")
    caption = (
        f"Verdicts for profile {results.profile} on suite {results.record['suite']}, at the longest context. "
        "Intervals are from a paired bootstrap over tasks and training seeds. "
        "Published effects are over the paper's own tasks."
    )
    return Report(caption, frame)


def final_scores(results: Results, family: str, benchmark: str) -> pd.DataFrame:
    """(tasks, training seeds) for a family's last stage at the longest context."""
    scores, context = results.scores, results.scores["context"].max()
    seeds = scores["train_seed"].unique()  # a run made elsewhere is paired with each of them
    if family == "RDB-PFN":
        measured = results.per_task.reindex([(family, "full", benchmark, context)]).iloc[0]
        return pd.DataFrame(dict.fromkeys(seeds, measured))
    if family == "published A":
        published = published_per_task().reindex([("A", "TF17", benchmark, context)]).iloc[0]
        return pd.DataFrame(dict.fromkeys(seeds, published))
    chosen = (
        (scores["family"] == family)
        & scores["stage"].isin(results.stages(family)[-1:])
        & (scores["context"] == context)
    )
    return scores[chosen].pivot_table("auc", "task", "train_seed")


def bootstrap(effect: np.ndarray) -> tuple[float, float]:
    """The 95% interval of the mean of (tasks, seeds), drawing both afresh."""
    rng = np.random.default_rng(0)
    tasks, seeds = (rng.integers(size, size=(DRAWS, size)) for size in effect.shape)
    low, high = np.quantile(effect[tasks[:, :, None], seeds[:, None]].mean((1, 2)), [0.025, 0.975])
    return float(low), float(high)
