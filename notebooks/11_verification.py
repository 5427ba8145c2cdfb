# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Do the tables follow from the scores?
#
# This is the paper's Appendix B, for its numbers and for ours. A disagreement beyond rounding stops the notebook, and
# with it `make paper`.

# %% tags=["parameters"]
results = "paper"  # a folder of tables/: the committed run, or a profile that you have run

# %% [markdown]
# ## The paper's headline averages
# Each is recomputed from the paper's own per-task figures. Families F and G have none, so they cannot be checked.

# %%
import csv
import re
from collections import defaultdict
from statistics import mean

import pandas as pd

from relpfn.paper.published import HEADLINES, KEY, published_averages, published_scores
from relpfn.paper.report import Prose, Report
from relpfn.paper.results import Results

ROUNDING = 0.0005 + 1e-9  # figures have three decimals

averages = published_averages()
headlines = pd.DataFrame({"published": pd.Series(HEADLINES), "recomputed": averages[list(HEADLINES)]}).rename_axis(KEY)
# Both the cited average and the per-task figures behind it were rounded.
assert ((headlines["published"] - headlines["recomputed"]).abs() <= ROUNDING + 0.0002).all(), headlines
headlines.round(4)

# %% [markdown]
# ## Our tables
# The written files are read back, and every figure of ours is worked out again with none of the analysis's code. The
# scores say which cells must be there, so an emptied table fails too.

# %%
run = Results.read(results, "..")
aucs = defaultdict(list)
last_stage = {}
for row in run.scores.dropna(subset="auc").itertuples():
    aucs[row.family, row.stage, row.benchmark, row.context, row.task].append(row.auc)
    last_stage[row.family] = row.stage
short, long = run.scores["context"].min(), run.scores["context"].max()

REFERENCES = ["random forest", "logistic regression", "relpfn"]
SINGLE = ("single_table", ["A"], ["B", "B-padded", *REFERENCES], {long})
# The files; their benchmark; the families shown at every stage; those shown at their last; the contexts.
CONTENTS = {
    ("table1",): SINGLE,
    ("table2",): ("relational", ["C"], REFERENCES, {short, long}),
    ("table3",): ("relational", [], ["D", "C", *REFERENCES], {short, long}),
    ("table4",): ("relational", [], ["C", "D", "E", "F", "G"], {long}),
    ("table5", "table6"): SINGLE,
    ("table7",): ("relational", ["C"], REFERENCES, {short}),
    ("table8",): ("relational", ["C"], REFERENCES, {long}),
    ("table9",): ("relational", [], ["D", "E", "F", "G", *REFERENCES], {short, long}),
}
AVERAGES = {"table1", "table2", "table3", "table4"}


def expected(table, benchmark, every, last, contexts):
    """(model, context, task) -> ROC-AUC. In a table of averages the task is None."""
    cells = defaultdict(list)
    for (family, stage, scored_on, context, task), values in aucs.items():
        is_listed = family in every or (family in last and stage == last_stage[family])
        if is_listed and scored_on == benchmark and context in contexts:
            model = family if stage == "all" else f"{family} {stage}"
            cells[model, context, None if table in AVERAGES else task].append(mean(values))
    return {cell: mean(values) for cell, values in cells.items()}


def written(table):
    """The same, as the CSV file has it. The Markdown and LaTeX files must hold the same figures."""
    texts = [(run.folder / table).with_suffix(suffix).read_text("utf-8") for suffix in (".csv", ".md", ".tex")]
    in_csv, in_markdown, in_latex = (re.findall(r"\b[01]\.\d{3}\b", text) for text in texts)
    assert in_csv == in_markdown == in_latex, f"The three files of {table} disagree."
    cells = {}
    for row in csv.DictReader(texts[0].splitlines()):
        for column, cell in row.items():
            if table in AVERAGES and (found := re.fullmatch(r"ctx (\d+): ours, \d+ tasks", column)):
                cells[row["model"], int(found[1]), None] = cell
            elif row.get("source") == "ours":
                # A name that starts like a spreadsheet formula is written behind an apostrophe.
                cells[column, int(row["ctx"]), re.sub(r"^'(?=[-=+@])", "", row["task"])] = cell
    return cells


checked = {}
is_study = run.record["settings"].get("study")  # then it has verdicts alone
for tables, contents in {} if is_study else CONTENTS.items():
    found = {cell: text for table in tables for cell, text in written(table).items()}
    wanted = expected(tables[0], *contents)
    for cell, auc in wanted.items():
        assert found.get(cell), f"{' and '.join(tables)}: {cell} is missing."
        assert abs(float(found[cell]) - auc) <= ROUNDING, f"{tables[0]}: {cell} is {found[cell]}, not {auc:.4f}."
    checked[" and ".join(tables)] = len(wanted)
assert is_study or sum(checked.values()) > 0, "There are no scores to check."
pd.Series(checked, name="figures that agree", dtype=int).to_frame()

# %% [markdown]
# The verdicts rest on differences between families. Those are worked out again too.

# %%
final = run.scores[(run.scores["stage"] == run.scores["family"].map(last_stage)) & (run.scores["context"] == long)]
by_run = final.groupby(["family", "task", "train_seed"])["auc"].mean()
verdicts = pd.read_csv(run.folder / "verdicts.csv", index_col="measure")
gaps = 0
for measure, stated in verdicts["ours"].dropna().items():
    first, _, second = measure.partition(" minus ")
    if second in last_stage:
        assert abs((by_run[first] - by_run[second]).mean() - stated) <= ROUNDING, f"{measure} is not {stated}."
        gaps += 1
Prose(f"{sum(checked.values()):,} figures and {gaps} differences follow from the scores of profile {run.profile}.")

# %% [markdown]
# ## The paper's prose against its tables

# %%
theirs = published_scores().query("context == 1024").pivot_table("auc", "task", ["family", "stage"])
relational = theirs.dropna(subset=[("D", "TF17")])
stages = relational["C"][["SALT", "Small1", "Small2", "Large1"]]
c_last, badge = stages["Large1"], "rel-stack/user-badge"
b_ahead = theirs.index[theirs["B", "all"] > theirs["A", "TF17"]]
e, f, c = (averages[*model, "relational", 1024] for model in (("E", "all"), ("F", "all"), ("C", "Large1")))

shown = {
    "Family B is worse than A on all 23 tasks": f"B is ahead on {len(b_ahead)}: {', '.join(b_ahead)}",
    "Family D beats C on six tasks (seven are listed)": f"D is ahead on {(relational['D', 'TF17'] > c_last).sum()}",
    "Family C's average rises at every stage": "it goes " + ", ".join(f"{value:.3f}" for value in stages.mean()),
    "Most tasks peak at Family C's last stage": f"{(c_last == stages.max(axis=1)).sum()} of {len(c_last)} do",
    f"On {badge}, E (0.721) trails C (0.761)": f"E has {relational['E', 'all'][badge]:.3f} and C {c_last[badge]:.3f}",
    "The warm-up matters more than order": f"over F, it adds {e - f:.3f} and order adds {c - f:.3f}",
    "Family F loses 3.5 points without the warm-up": f"against E, its twin with one, it loses {100 * (e - f):.1f}",
}
frame = pd.DataFrame({"its tables show": shown}).rename_axis("the paper's text says")
Report("Where the paper's prose and its published figures disagree, at context 1024.", frame)

# %% [markdown]
# That ends the paper. Next: [why order can seem to matter](12_plateau.ipynb).
