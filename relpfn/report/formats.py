"""Write a table as CSV, Markdown and LaTeX. A task's name stays text in all three."""

import html
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from relpfn.export import csv_text
from relpfn.storage import atomic

NOT_RUN = "not run"
LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
}


@dataclass(frozen=True)
class Report:
    """A captioned table. Its cells are ROC-AUCs, whole numbers or text; NaN is a figure that does not exist."""

    caption: str
    frame: pd.DataFrame

    @property
    def cells(self) -> pd.DataFrame:
        return self.frame.astype(object).map(_cell).reset_index().astype(str)

    def markdown(self) -> str:
        def row(cells: list[str]) -> str:
            return "| " + " | ".join(_escape_markdown(cell) for cell in cells) + " |"

        cells = self.cells
        lines = [row(list(cells.columns)), "|" + "---|" * cells.shape[1], *map(row, cells.to_numpy().tolist())]
        return _escape_markdown(self.caption) + "\n\n" + "\n".join(lines) + "\n"

    def latex(self) -> str:
        """Needs the booktabs and adjustbox packages."""

        def row(cells: list[str]) -> str:
            return " & ".join(cell.translate(str.maketrans(LATEX)) for cell in cells) + r" \\"

        cells = self.cells
        return "\n".join(
            [
                r"\begin{table*}\centering",
                rf"\caption{{{self.caption.translate(str.maketrans(LATEX))}}}",
                rf"\adjustbox{{max width=\textwidth}}{{\begin{{tabular}}{{l{'r' * (cells.shape[1] - 1)}}}",
                *(r"\toprule", row(list(cells.columns)), r"\midrule", *map(row, cells.to_numpy().tolist())),
                r"\bottomrule\end{tabular}}",
                r"\end{table*}",
                "",
            ]
        )

    def csv(self) -> str:
        return csv_text(self.cells)

    def write(self, stem: Path) -> None:
        for suffix, text in ((".csv", self.csv()), (".md", self.markdown()), (".tex", self.latex())):
            with atomic(stem.with_suffix(suffix)) as temporary:
                temporary.write_text(text, encoding="utf-8")

    def __repr__(self) -> str:
        return f"{self.caption}\n{self.csv()}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self.caption)}</p>{self.cells.to_html(index=False)}"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.3f}"
    return str(value)


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&])", r"\\\1", text).replace("\n", " ")
