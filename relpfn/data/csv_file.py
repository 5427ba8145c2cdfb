"""Read a CSV file as people save it: any usual separator, a title above the header, either decimal mark.

Every cell is read as text and then converted a column at a time, so that long ids and leading zeros survive.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from relpfn.data.columns import words
from relpfn.data.dates import BLANKS
from relpfn.data.infer import KEY_WORDS
from relpfn.data.table import DataError

SEPARATORS = ",;\t|"
GROUPING = " '\u00a0\u202f\u2019"
UNITS = "$€£¥% \u00a0"
TOTAL = r"(?i)(?:grand |sub)?(?:totals?|sum|summe|gesamt):?"
TRUTH = {"true": True, "false": False, "yes": True, "no": False}
CODE_WORDS = KEY_WORDS | {"zip", "zipcode", "postcode", "postal", "phone"}


def read_csv(path: Path, verbatim: Collection[str] = ()) -> pd.DataFrame:
    """`verbatim` names, in lower case, the columns in which text among numbers is no fault."""
    try:
        cells, separator = _read_cells(path)
    except UnicodeDecodeError:
        raise DataError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (pa.ArrowInvalid, csv.Error) as error:
        raise DataError(f"{path.name} cannot be read as a table: {error}") from None
    marks = {column: _decimal_marks(cells[column]) for column in cells}
    shown = {mark for fitting in marks.values() if len(fitting) == 1 for mark in fitting}
    for column in cells:
        where, fitting = f"{path.stem}.{column}", marks[column]
        is_code = column.lower() in verbatim or bool(CODE_WORDS & set(words(column)))
        if not fitting:
            cells[column] = _as_text(cells[column], where, is_code)
            continue
        values = _strip_units(cells[column])
        if len(fitting) == 2 and len(doubtful := values[values.str.contains("[.,]")]):
            # 1,234 or 1.234: the file's other columns may settle it. Outside semicolon files, a point is a decimal.
            if len(shown) != 1 and (separator == ";" or "," in doubtful.iloc[0]):
                raise DataError(
                    f"{where} is ambiguous: in {doubtful.iloc[0]!r} the mark could be a decimal or group thousands. "
                    "Save the numbers with a decimal point and no thousands separator, in a comma-separated file."
                )
            fitting = shown if len(shown) == 1 else {"."}
        cells[column] = _as_numbers(values, max(fitting))
    return cells


def _read_cells(path: Path) -> tuple[pd.DataFrame, str]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        head = list(islice(file, 200))
    separator, skip, names = _find_header(head, path)

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(f" {separator}") else "skip"

    labels = [str(position) for position in range(len(names))]
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=skip, column_names=labels, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(labels, pa.string())),
    )
    cells = table.to_pandas().astype("str").apply(lambda column: column.str.strip()).iloc[1:]
    cells = cells.mask(cells == "").dropna(how="all").reset_index(drop=True)
    cells.columns = [name.strip() or f"Unnamed: {position}" for position, name in enumerate(names)]
    if not cells.columns.is_unique:
        raise DataError(f"{path.name} has two columns called {cells.columns[cells.columns.duplicated()][0]!r}.")
    if len(cells) > 1 and cells.iloc[-1].hasnans and cells.iloc[-1].str.fullmatch(TOTAL).any():
        raise DataError(f"{path.name} ends with a row of totals, which would be read as data. Delete that row.")
    blank = [column for column in cells if column.startswith("Unnamed: ") and cells[column].isna().all()]
    return cells.drop(columns=blank), separator


def _find_header(lines: list[str], path: Path) -> tuple[str, int, list[str]]:
    """The separator that cuts most lines alike, the number of lines above the header, and the header."""
    options = []
    for separator in SEPARATORS:
        reader, rows, start = csv.reader(lines, delimiter=separator), [], 0
        for row in reader:
            if any(cell.strip() for cell in row) and not row[0].lower().startswith("sep="):
                rows.append((start, row))
            start = reader.line_num
        if not rows:
            raise DataError(f"{path.name} is empty.")
        width, count = Counter(len(row) for _, row in reversed(rows)).most_common(1)[0]
        full = [(start, row) for start, row in rows if len(row) == width]
        filled = [sum(bool(cell.strip()) for cell in row) for _, row in full]
        # A spreadsheet pads a title with separators, so a header must also name most of the columns.
        start, header = next(
            entry
            for entry, cells in zip(full, filled, strict=True)
            if cells > max(filled) / 2 or (cells and not entry[1][0])
        )
        options.append(((width > 1, count, width), separator, start, header))
    _, separator, start, header = max(options, key=lambda option: option[0])
    if re.fullmatch(r"[-\d./: ]+", header[0]):
        raise DataError(f"{path.name} has no header that names each of its columns: line {start + 1} is already data.")
    return separator, start, header


def _strip_units(cells: pd.Series) -> pd.Series:
    cells = cells.mask(cells.str.lower().isin(BLANKS))
    cells = cells.str.replace(r"^\((.+)\)$|^(.*\d)-$", r"-\1\2", regex=True)  # as accountants write a minus
    return cells.str.replace(f"^([-+]?)[{UNITS}]+|[{UNITS}]+$", r"\1", regex=True).str.replace("\u2212", "-")


def _number_pattern(mark: str) -> str:
    group = GROUPING + {".": ",", ",": "."}[mark]
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)"
    return rf"(?i)[-+]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)"


def _decimal_marks(cells: pd.Series) -> set[str]:
    """The decimal marks under which every cell is a number."""
    marks = {".", ","}
    for part in (cells.head(100), cells):
        values = _strip_units(part).dropna()
        marks = {mark for mark in marks if values.str.fullmatch(_number_pattern(mark)).all()}
        if not marks or values.str.fullmatch(r"0\d+").any():  # 007 is a code
            return set()
    return marks


def _as_numbers(values: pd.Series, mark: str) -> pd.Series:
    values = values.str.replace(f"[{GROUPING}+{'.' if mark == ',' else ','}]", "", regex=True).str.replace(",", ".")
    whole = values.str.replace(r"\.0*$", "", regex=True)
    if whole.notna().any() and whole.dropna().str.fullmatch(r"-?\d+").all():
        try:
            return whole.astype("int64[pyarrow]").astype("Int64" if whole.isna().any() else "int64")
        except (pa.ArrowInvalid, OverflowError):
            return whole  # ids too long for 64 bits
    return values.astype("float64[pyarrow]").astype("float64")


def _as_text(cells: pd.Series, where: str, is_code: bool) -> pd.Series:
    lower = cells.str.lower()
    present = cells[cells.notna() & ~lower.isin(BLANKS)]
    if lower[present.index].isin(TRUTH).all():
        return lower.map(TRUTH).astype("boolean")
    sample = _strip_units(present.head(1000))
    if not is_code and not sample.str.fullmatch(r"0\d+").any():
        for mark in ".,":
            words_in_sample = (~sample.str.fullmatch(_number_pattern(mark))).sum()
            if words_in_sample <= max(1, len(sample) / 10) and sample.nunique() > np.clip(len(sample) / 2, 2, 5):
                odd = present[~_strip_units(present).str.fullmatch(_number_pattern(mark))]
                if len(odd):
                    raise DataError(
                        f"{where} holds numbers, but also {odd.iloc[0]!r}. "
                        "Correct that cell, or list the column under `categorical` in the schema."
                    )
    return cells.mask(cells.isin(["NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN", "nan"]))  # NA is Namibia
