"""Find the table in a grid of cells: its header, and the rows that are data. CSV files and sheets share this."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from relpfn.data.table import DataError

HEAD = 200  # rows that are looked at to find the header
TOTAL = r"(?i)(?:grand |sub)?(?:totals?|sum|summe|gesamt):?"
FIGURE = r"[-+$€£]?\d[-\d.,/: T]*"


class Row(NamedTuple):
    line: int
    last_line: int  # a quoted cell may span several
    cells: list[str]


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def usual_width(rows: Sequence[Row]) -> int:
    """Ties go to the later rows, since titles come first."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def shape_of(cell: str) -> str:
    """`A-17` and `B-203` both give `a-9`."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell.strip()))


def find_header(rows: Sequence[Row], where: str, unit: str) -> tuple[list[str], int]:
    """The columns' names, and the line on which the data starts. `rows` are the first that are not blank."""
    width = usual_width(rows)
    most = max(_filled(row) for row in rows if len(row.cells) == width)
    # A spreadsheet pads a title with empty cells, so a header must also name most of the columns.
    position = next(
        position
        for position, row in enumerate(rows)
        if _filled(row) > most / 2 or (len(row.cells) == width == 2 and not row.cells[0])
    )
    while len(rows[position].cells) < width and _is_title(rows[position], rows[position + 1 :]):
        position += 1
    header, below = rows[position], rows[position + 1 :]
    names = [name.strip() for name in header.cells]
    while len(names) > width and not names[-1]:
        names.pop()
    if _is_data(names, [row for row in below if row.cells != header.cells]):
        raise DataError(f"{where} has no header that names each of its columns: {unit} {header.line} is already data.")
    names = [name or f"Unnamed: {position}" for position, name in enumerate(names)]
    for name, count in Counter(names).items():
        if count > 1:
            raise DataError(f"{where} has two columns called {name!r}.")
    return names, header.last_line + 1


def tidy_rows(cells: pa.Table, where: str) -> pa.Table:
    """`cells` without padding, empty rows, repeats of the header, and unnamed empty columns."""
    cells = pa.table([_trimmed(column) for column in cells.columns], cells.column_names)
    if all(column.null_count for column in cells.columns):
        cells = cells.filter(reduce(pc.or_, (column.is_valid() for column in cells.columns)))
    named = [name for name in cells.column_names if not name.startswith("Unnamed: ")]
    if len(named) > 1 and pc.any(pc.equal(cells[named[0]], named[0])).as_py():  # files that were joined end to end
        repeats = reduce(pc.and_, (pc.equal(cells[name], name) for name in named))
        cells = cells.filter(pc.invert(repeats.fill_null(False)))
    if cells.num_rows > 1:
        _check_last_row(cells, where)
    return cells.select([name for name in cells.column_names if name in named or cells[name].null_count < len(cells)])


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _is_title(row: Row, below: Sequence[Row]) -> bool:
    """A short line is the header only if the rows below it end in nothing but separators."""
    names_follow = not is_blank(below[0].cells[len(row.cells) :])
    return names_follow and not _is_data(below[0].cells, below[1:])


def _is_data(names: Sequence[str], below: Sequence[Row]) -> bool:
    """A header has a word above some column of figures. Without one, it is data if it resembles the rows below."""
    resembles = bool(re.fullmatch(FIGURE, names[0]))
    for position, name in enumerate(names):
        cells = [row.cells[position].strip() for row in below if position < len(row.cells) and row.cells[position]]
        if not name or not cells or re.fullmatch(r"(19|20)\d\d", name):  # a year may well name a column
            continue
        if all(re.fullmatch(FIGURE, cell) for cell in cells) and not re.fullmatch(FIGURE, name):
            if name.lower() not in ("na", "n/a", "nan", "null", "\\n"):
                return False
        elif name in cells or ("9" in shape_of(name) and shape_of(name) in map(shape_of, cells)):
            resembles = True
    return resembles


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    def has_padding(chunk: pa.Array) -> bool:
        text = chunk.buffers()[2].to_pybytes() if len(chunk) > chunk.null_count else b""
        return b" " in text or b"\t" in text or not text.isascii()

    if not any(map(has_padding, column.chunks)):
        return column
    column = pc.utf8_trim_whitespace(column)
    empty = pc.equal(column, "")
    return pc.if_else(empty, None, column) if pc.any(empty).as_py() else column


def _check_last_row(cells: pa.Table, where: str) -> None:
    last = [column[-1].as_py() for column in cells.columns]
    filled = [cell for cell in last if cell is not None]
    totals = [position for position, cell in enumerate(last) if cell and re.fullmatch(TOTAL, cell)]
    if any(pc.sum(pc.equal(cells[position], last[position])).as_py() == 1 for position in totals):
        raise DataError(f"{where} ends with a row of totals, which would be read as data. Delete that row.")
    if len(filled) == 1 and len(last) > 1 and last[0] is not None:
        above = cells[0][:-1][-HEAD:].drop_null().to_pylist()
        if all(column.null_count <= 1 for column in cells.columns[:2]) and " " in last[0] and " " not in "".join(above):
            raise DataError(f"{where} ends with a note, {last[0]!r}, which would be read as data. Delete that row.")
