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
    return str(safe.rename(columns=_defuse).to_csv(index=False, lineterminator="\n"))


def write_frame(frame: pd.DataFrame, path: str | Path) -> None:
    """Parquet if `path` says so, which keeps every value exactly; otherwise CSV."""
    with atomic(path) as temporary:
        if temporary.suffix == ".parquet":
            frame.to_parquet(temporary, index=False)
        else:
            temporary.write_text(csv_text(frame), encoding="utf-8")


def _defuse(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"[-+][\d.]+", cell)
    return f"'{cell}" if is_formula else cell
