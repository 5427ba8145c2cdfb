"""A captioned table, shown in a notebook or written as CSV, Markdown and LaTeX. A name stays text in all four."""

import html
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from relpfn.export import csv_text
from relpfn.storage import atomic

LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "\n": " "}
)
# Styles are inline, as viewers drop style sheets.
ROOMY = "padding:4px 8px"
COMPACT = "font-size:10px;padding:2px 2.5px"  # twenty columns fit a notebook on a 1,280-pixel screen
MOST_ROOMY_COLUMNS = 11
FIGURE = re.compile(r"[-+(),.\d ]+")  # a number, or an interval


@dataclass(frozen=True)
class Report:
    """Its cells are ROC-AUCs, whole numbers or text; NaN is a figure that does not exist."""

    caption: str
    frame: pd.DataFrame

    @property
    def cells(self) -> pd.DataFrame:
        return self.frame.astype(object).map(_cell).reset_index().astype(str)

    @property
    def rows(self) -> list[list[str]]:
        """The header, and then the body."""
        cells = self.cells
        return [list(map(str, cells.columns)), *cells.to_numpy().tolist()]

    def markdown(self) -> str:
        header, *body = ("| " + " | ".join(map(escape_markdown, row)) + " |" for row in self.rows)
        rule = "|" + "---|" * len(self.rows[0])
        return "\n".join([escape_markdown(self.caption), "", header, rule, *body, ""])

    def latex(self) -> str:
        """Needs the booktabs and adjustbox packages."""
        header, *body = (" & ".join(cell.translate(LATEX) for cell in row) + r" \\" for row in self.rows)
        alignment = "l" * self.frame.index.nlevels + "r" * self.frame.shape[1]
        lines = [
            r"\begin{table*}\centering",
            rf"\caption{{{self.caption.translate(LATEX)}}}",
            rf"\adjustbox{{max width=\textwidth, max totalheight=0.9\textheight}}{{\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", header, r"\midrule", *body),
            r"\bottomrule\end{tabular}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"

    def write(self, stem: Path) -> None:
        for suffix, text in ((".csv", csv_text(self.cells)), (".md", self.markdown()), (".tex", self.latex())):
            with atomic(stem.with_suffix(suffix)) as temporary:
                temporary.write_text(text, encoding="utf-8")

    def __repr__(self) -> str:
        return "\n".join([self.caption, *(", ".join(row) for row in self.rows)])

    def _repr_html_(self) -> str:
        header, *body = self.rows
        size = ROOMY if len(header) <= MOST_ROOMY_COLUMNS else COMPACT
        columns = zip(header, *body, strict=True)
        sides = ["right" if any(map(FIGURE.fullmatch, column)) else "left" for column in columns]

        def element(tag: str, cell: str, side: str) -> str:
            wrapping = "nowrap" if FIGURE.fullmatch(cell) else "normal"
            style = f"{size};text-align:{side};white-space:{wrapping};max-width:none"
            return f'<{tag} style="{style}">{html.escape(cell)}</{tag}>'

        def line(tag: str, row: list[str]) -> str:
            return "<tr>" + "".join(element(tag, cell, side) for cell, side in zip(row, sides, strict=True)) + "</tr>"

        table = f"<thead>{line('th', header)}</thead><tbody>{''.join(line('td', row) for row in body)}</tbody>"
        return f'<p>{html.escape(self.caption)}</p><table style="table-layout:auto">{table}</table>'


class Prose(str):
    """A sentence that was computed, shown as text of the notebook."""

    def _repr_markdown_(self) -> str:
        return escape_markdown(self)


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&])", r"\\\1", text).replace("\n", " ")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.3f}"
    return str(value)
