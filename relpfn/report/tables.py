"""Tables 1-9. Our averages and the published ones stand in columns of their own, each naming its tasks."""

from collections.abc import Sequence
from itertools import accumulate

import pandas as pd

from relpfn.paper.families import FAMILIES
from relpfn.report.formats import NOT_RUN, Report
from relpfn.report.published import HEADLINES, KEY, published_averages, published_per_task, published_scores
from relpfn.report.results import Results

Row = tuple[str, str]  # family and stage
REFERENCES = [("random forest", "all"), ("logistic regression", "all"), ("relpfn", "all")]
SINGLE_PEERS = [("RDB-PFN", "single-table"), ("RDB-PFN", "full"), *REFERENCES]
RELATIONAL_PEERS = [("RDB-PFN", "full"), *REFERENCES]
FROZEN = " The paper's own tasks are scored frozen wherever RelBench freezes them."
MEASURED = " RDB-PFN under 'ours' is its released weights, measured apart from this code with up to 2,000 queries."


def paper_tables(results: Results) -> dict[str, Report]:
    def every(family: str) -> list[Row]:
        return [(family, stage) for stage in results.stages(family)]

    def last(*families: str) -> list[Row]:
        return [row for family in families for row in every(family)[-1:]]

    contexts = sorted(results.scores["context"].unique())
    short, long = contexts[0], contexts[-1]
    single = every("A") + last("B", "B-padded") + SINGLE_PEERS
    curriculum = every("C") + RELATIONAL_PEERS
    tasks = results.tasks("single_table")
    half = -(-len(tasks) // 2)
    return {
        "table1": _averages(results, "Table 1: the width curriculum", "single_table", single, [long]),
        "table2": _averages(results, "Table 2: the relational curriculum", "relational", curriculum, contexts),
        "table3": _averages(
            results,
            "Table 3: a single-table model on relational tasks",
            "relational",
            last("D", "C") + RELATIONAL_PEERS,
            contexts,
        ),
        "table4": _averages(results, "Table 4: ablations", "relational", last("D", "E", "F", "C", "G"), [long]),
        "table5": _per_task(
            results, "Table 5: single tables, first half", "single_table", single, [long], tasks[:half]
        ),
        "table6": _per_task(
            results, "Table 6: single tables, second half", "single_table", single, [long], tasks[half:]
        ),
        "table7": _per_task(results, "Table 7: Family C, short context", "relational", curriculum, [short]),
        "table8": _per_task(results, "Table 8: Family C, long context", "relational", curriculum, [long]),
        "table9": _per_task(
            results, "Table 9: Families D to G", "relational", last("D", "E", "F", "G") + RELATIONAL_PEERS, contexts
        ),
    }


def row_name(family: str, stage: str) -> str:
    return family if stage == "all" else f"{family} {stage}"


def shared_tasks(results: Results, benchmark: str) -> list[str]:
    """Those of our tasks that are the paper's own."""
    theirs = set(published_scores()["task"])
    return [task for task in results.tasks(benchmark, run=True) if task in theirs]


def _averages(results: Results, title: str, benchmark: str, rows: Sequence[Row], contexts: Sequence[int]) -> Report:
    ours, theirs = results.per_task, published_per_task()
    averages = pd.Series(HEADLINES).rename_axis(KEY).combine_first(published_averages())
    tasks, shared = results.tasks(benchmark, run=True), shared_tasks(results, benchmark)
    total = published_scores().query("benchmark == @benchmark")["task"].nunique()
    columns: dict[str, object] = {
        "synthetic tables" if benchmark == "single_table" else "synthetic databases": _seen(results, rows)
    }
    for context in contexts:
        keys = [(*row, benchmark, context) for row in rows]
        mean = ours.reindex(keys)[tasks].mean(axis=1, skipna=False).to_numpy()
        columns[f"ctx {context}: ours, {len(tasks)} tasks"] = mean if tasks else NOT_RUN
        if shared and not len(shared) == len(tasks) == total:
            for name, source in (("ours", ours), ("published", theirs)):
                label = f"ctx {context}: {name}, the {len(shared)} shared tasks"
                columns[label] = source.reindex(keys)[shared].mean(axis=1, skipna=False).to_numpy()
        columns[f"ctx {context}: published, the paper's {total} tasks"] = averages.reindex(keys).to_numpy()
    frame = pd.DataFrame(columns, pd.Index([row_name(*row) for row in rows], name="model"))
    return Report(f"{title}. Mean ROC-AUC. {_scope(results, benchmark, total)}", frame)


def _per_task(
    results: Results,
    title: str,
    benchmark: str,
    rows: Sequence[Row],
    contexts: Sequence[int],
    tasks: Sequence[str] | None = None,
) -> Report:
    theirs = set(published_scores()["task"])
    tasks = sorted(results.tasks(benchmark) if tasks is None else tasks, key=lambda task: task not in theirs)
    run = results.tasks(benchmark, run=True)
    lines = {}
    for context in contexts:
        for source, scores in (("ours", results.per_task), ("published", published_per_task())):
            for row in rows:
                key = (*row, benchmark, context)
                line = scores.reindex(index=[key], columns=tasks).iloc[0]
                if key in scores.index and (source == "ours" or line.notna().any()):
                    line = line.astype(object).where(line.index.isin(run), NOT_RUN) if source == "ours" else line
                    lines[f"{row_name(*row)}, ctx {context} ({source})"] = line
    frame = pd.DataFrame(list(lines.values()), pd.Index(list(lines), name="model"), columns=tasks)
    frame.columns = [task if task in theirs else f"{task} (stand-in)" for task in tasks]
    note = MEASURED if any(name.startswith("RDB-PFN") and name.endswith("(ours)") for name in lines) else ""
    note += FROZEN * (benchmark == "relational" and bool(theirs.intersection(tasks)))
    return Report(f"{title}. ROC-AUC, profile {results.profile}, suite {results.record['suite']}.{note}", frame)


def _scope(results: Results, benchmark: str, total: int) -> str:
    tasks, shared = results.tasks(benchmark, run=True), shared_tasks(results, benchmark)
    text = f"Ours: profile {results.profile}, suite {results.record['suite']}, "
    if len(shared) == len(tasks) == total:
        text += f"on the paper's {total} tasks."
    else:
        text += f"on {len(shared)} of the paper's tasks ({', '.join(shared) or 'none'}) "
        text += f"and {len(tasks) - len(shared)} stand-ins. Averages over different tasks cannot be compared."
    text += FROZEN * (benchmark == "relational" and bool(shared))
    if missing := [task for task in results.tasks(benchmark) if task not in tasks]:
        text += f" Not run: {', '.join(missing)}."
    measured = any(key[0] == "RDB-PFN" and key[2] == benchmark for key in results.per_task.index)
    return text + MEASURED * measured


def _seen(results: Results, rows: Sequence[Row]) -> list[str]:
    """How many generated items each row's model has met in its own corpus."""
    counts: list[str] = []
    for family, stage in rows:
        spec = FAMILIES.get(family)
        if spec is None or spec.corpus is None:
            counts.append("" if spec is None else "0")
            continue
        stages = {
            k: v["count"]
            for k, v in results.record["settings"]["corpora"][spec.corpus]["stages"].items()
            if k not in spec.without
        }
        so_far = dict(zip(stages, accumulate(stages.values()), strict=True))
        counts.append(f"{so_far.get(stage, sum(stages.values())):,}")
    return counts
