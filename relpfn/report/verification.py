"""Appendix B: recompute averages from per-task figures, and refuse to go on where they disagree."""

import pandas as pd

from relpfn.report.formats import Report
from relpfn.report.published import HEADLINES, KEY, published_averages, published_scores
from relpfn.report.results import Results
from relpfn.report.tables import row_name

ROUNDING = 0.0005  # figures have three decimals


class Disagreement(AssertionError):
    pass


def check_published() -> Report:
    averages = published_averages()
    rows = {f"{row_name(*key[:2])}, {key[2]}, ctx {key[3]}": (cited, averages[key]) for key, cited in HEADLINES.items()}
    # Both the cited average and the per-task figures behind it were rounded.
    return _compare(
        "The paper's headline averages, recomputed from its per-task figures.", rows, "published", ROUNDING + 0.0002
    )


def check_ours(results: Results) -> Report:
    """Every average of ours in the written Tables 1-4, against a plain mean of the rows of `scores.csv`."""
    rows = {}
    for number, benchmark in ((1, "single_table"), (2, "relational"), (3, "relational"), (4, "relational")):
        written = pd.read_csv(results.root / "tables" / results.name / f"table{number}.csv", index_col="model")
        scores = results.scores[results.scores["benchmark"] == benchmark].dropna(subset="auc")
        for (family, stage, _, context), part in scores.groupby(KEY, sort=False):
            name, column = row_name(family, stage), f"ctx {context}: ours, {part['task'].nunique()} tasks"
            if name in written.index and any(label.startswith(f"ctx {context}:") for label in written):
                rows[f"Table {number}: {name}, ctx {context}"] = (
                    written.loc[name].get(column),
                    part["auc"].sum() / len(part),
                )
    return _compare(
        f"Our averages for profile {results.profile}, recomputed from scores.csv.", rows, "written", ROUNDING + 1e-9
    )


def prose_against_tables() -> Report:
    """Statements in the paper's text that its own per-task figures contradict."""
    scores = published_scores().query("context == 1024").pivot_table("auc", "task", ["family", "stage"])
    relational = scores.dropna(subset=[("D", "TF17")])
    final, curriculum = relational["C", "Large1"], relational["C"][["SALT", "Small1", "Small2", "Large1"]]
    b_ahead = scores.index[scores["B", "all"] > scores["A", "TF17"]]
    peaks = int((final == curriculum.max(axis=1)).sum())
    averages = published_averages()
    e, f, c = (
        averages[family, stage, "relational", 1024] for family, stage in (("E", "all"), ("F", "all"), ("C", "Large1"))
    )

    def pair(task: str) -> str:
        return f"E has {relational.at[task, ('E', 'all')]:.3f} and C's last stage {final[task]:.3f}"

    rows = {
        "Family B is worse than A on all 23 tasks": f"B is ahead on {len(b_ahead)}: {', '.join(b_ahead)}",
        "Family D beats C on six tasks (seven are listed)": f"D is ahead on {(relational['D', 'TF17'] > final).sum()}",
        "Family C's average rises at every stage": "it goes "
        + ", ".join(f"{value:.3f}" for value in curriculum.mean()),
        "Most tasks peak at Family C's last stage": f"{peaks} of {len(final)} do",
        "On rel-stack/user-badge, E (0.721) trails C (0.761)": pair("rel-stack/user-badge"),
        "The warm-up matters more than order": f"over F, it adds {e - f:.3f} and order adds {c - f:.3f}",
        "Family F loses 3.5 points without the warm-up": f"against E, its twin with one, it loses {100 * (e - f):.1f}",
    }
    frame = pd.DataFrame({"its tables show": rows}).rename_axis("the paper's text says")
    return Report("Where the paper's prose and its published figures disagree, at context 1024.", frame)


def _compare(caption: str, rows: dict[str, tuple[float, float]], name: str, tolerance: float) -> Report:
    frame = pd.DataFrame.from_dict(rows, orient="index", columns=[name, "recomputed"], dtype=float).rename_axis(
        "average"
    )
    wrong = frame[~((frame[name] - frame["recomputed"]).abs() <= tolerance)]
    if len(wrong):
        raise Disagreement(f"{caption} These disagree:\n{wrong.to_string()}")
    return Report(caption, frame.assign(recomputed=frame["recomputed"].map("{:.4f}".format)))
