"""Write a frame for people to open."""

import re
from pathlib import Path

import pandas as pd

from relpfn.storage import atomic


def csv_text(frame: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = frame.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
    safe = frame.copy()
    for column in text:
        safe[column] = text[column].map(_defuse)
    # The writer quotes only the line breaks that are in its terminator, and a bare \r would split a row.
    pieces = safe.rename(columns=_defuse).to_csv(index=False, lineterminator="\r\n").split('"')
    pieces[::2] = [outside_quotes.replace("\r\n", "\n") for outside_quotes in pieces[::2]]
    return '"'.join(pieces)


def write_frame(frame: pd.DataFrame, path: str | Path) -> None:
    """Parquet if `path` says so, which keeps every value exactly; otherwise CSV."""
    with atomic(path) as temporary:
        if temporary.suffix == ".parquet":
            frame.to_parquet(temporary, index=False)
        else:
            temporary.write_text(csv_text(frame), encoding="utf-8", newline="")


def _defuse(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"[-+][\d.]+", cell)
    return f"'{cell}" if is_formula else cell
