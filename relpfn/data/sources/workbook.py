"""An Excel or OpenDocument workbook: each sheet that holds something is a table."""

import re
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from relpfn.data.sources.grid import HEAD, Row, find_header, is_blank, tidy_rows
from relpfn.data.sources.stored import StoredTable
from relpfn.data.sources.text_columns import convert_cells
from relpfn.data.table import DataError

UNNAMED_SHEET = r"(?i)(sheet|tabelle|feuil|hoja|foglio|blad|planilha) ?\d*"


class Sheet(StoredTable):
    def __init__(self, name: str, sheet: Any, path: Path) -> None:
        super().__init__(name)
        self.sheet, self.where = sheet, f"Sheet {sheet.name!r} of {path.name}"

    def read(self) -> pd.DataFrame:
        values = self._values()
        rows = [Row(number, number, list(map(_as_text, row))) for number, row in enumerate(values, 1)]
        head = list(islice((row for row in rows if not is_blank(row.cells)), HEAD))
        header, data_row = find_header(head, self.where, "row")
        columns = [[row.cells[position] or None for row in rows[data_row - 1 :]] for position in range(len(header))]
        cells = tidy_rows(pa.table([pa.array(column, pa.string()) for column in columns], header), self.where)
        # Fractions that are stored as numbers are beyond doubt, and say nothing of the marks in text typed elsewhere.
        for position, name in enumerate(header):
            stored = [row[position] for row in values[data_row - 1 :] if row[position] != ""]
            if all(isinstance(value, float) for value in stored) and not all(map(_is_whole, stored)):
                cells = cells.set_column(cells.column_names.index(name), name, cells[name].cast(pa.float64()))
        return convert_cells(cells, self)

    def _values(self) -> list[list[Any]]:
        """The cells from A1 on. A cell that is merged down a column belongs to each of its rows."""
        values: list[list[Any]] = self.sheet.to_python(skip_empty_area=False)
        for (top, left), (bottom, right) in self.sheet.merged_cell_ranges or ():
            if left == right < len(values[0]):
                for row in values[top + 1 : bottom + 1]:
                    row[left] = values[top][left]
        return values


def sheets_of(path: Path) -> list[Sheet]:
    try:
        import python_calamine as calamine
    except ImportError:
        raise DataError(f"To read {path.name}, run: pip install 'relpfn[excel]'") from None
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            merges = path.suffix.lower() != ".ods"  # the reader finds none there
            sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in book.sheet_names]
    except calamine.CalamineError as error:
        raise DataError(f"{path.name} cannot be read as a workbook: {error}") from None
    filled = [s for s in sheets if s.height and any(str(cell).strip() for row in s.iter_rows() for cell in row)]
    if len(filled) == 1 and re.fullmatch(UNNAMED_SHEET, filled[0].name):
        return [Sheet(path.stem, filled[0], path)]
    return [Sheet(sheet.name.strip(), sheet, path) for sheet in filled]


def _is_whole(number: float) -> bool:
    """A sheet holds floats, so past 2^53 a number's last digits are not its own."""
    return number.is_integer() and abs(number) < 2**53


def _as_text(value: Any) -> str:
    if isinstance(value, float) and _is_whole(value):
        return str(int(value))
    return value.isoformat() if isinstance(value, date | datetime) else str(value)
