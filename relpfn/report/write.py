"""Write a profile's tables and figures from its recorded scores."""

from matplotlib.figure import Figure

from relpfn.report.figures import ablations, learning, paper_figures
from relpfn.report.formats import Report
from relpfn.report.results import Results
from relpfn.report.tables import paper_tables
from relpfn.report.verdicts import ORDERING_CLAIMS, claims_within, verdicts
from relpfn.storage import atomic


def build_report(results: Results) -> tuple[dict[str, Report], dict[str, Figure]]:
    settings = results.record["settings"]
    if "relational" not in settings["corpora"]:  # a study of order alone
        figure = ablations(results, settings["families"], "single_table")
        return {"verdicts": verdicts(results, ORDERING_CLAIMS)}, {"ordering": figure}
    if settings.get("study"):
        return {"verdicts": verdicts(results, claims_within(settings["families"]))}, {"learning": learning(results)}
    return paper_tables(results) | {"verdicts": verdicts(results)}, paper_figures(results)


def write_report(results: Results) -> None:
    tables, figures = build_report(results)
    for name, table in tables.items():
        table.write(results.root / "tables" / results.name / name)
    for name, figure in figures.items():
        with atomic(results.root / "figures" / results.name / f"{name}.png") as temporary:
            figure.savefig(temporary, dpi=110)
