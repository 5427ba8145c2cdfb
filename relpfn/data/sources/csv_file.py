"""Cut a CSV file into cells as people save it: any usual separator, a title above the header, compressed or not."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from relpfn.data.sources.grid import HEAD, Row, find_header, is_blank, shape_of, tidy_rows, usual_width
from relpfn.data.sources.stored import StoredTable
from relpfn.data.sources.text_columns import convert_cells
from relpfn.data.table import DataError

SEPARATORS = ",;\t|"


def _open_zip(path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise DataError(f"{path.name} holds {len(names)} files. Unpack it.")
    return archive.open(names[0])


OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": pa.input_stream,
    ".zip": _open_zip,
}


class CsvTable(StoredTable):
    def __init__(self, name: str, files: Sequence[Path], encoding: str = "utf-8") -> None:
        super().__init__(name)
        self.files, self.encoding = files, encoding

    def read(self) -> pd.DataFrame:
        parts, separators = zip(*(read_cells(path, self.encoding) for path in self.files), strict=True)
        for path, part in zip(self.files, parts, strict=True):
            if part.column_names != parts[0].column_names:
                raise DataError(f"{path} has another header than {self.files[0].name}.")
        cells = tidy_rows(pa.concat_tables(parts), self.files[0].name)
        return convert_cells(cells, self, point_is_decimal=";" not in separators)


def read_cells(path: Path, encoding: str) -> tuple[pa.Table, str]:
    """Every cell below the header as text, so that long ids and leading zeros survive; and the separator."""
    try:
        data = _read_bytes(path, encoding)
        with _cells_of_any_length():
            separator, head = _find_separator(data, path)
            header, data_line = find_header(head, path.name, "line")
            columns = _cut_quickly(data, separator, data_line, len(header))
            if columns is None:
                columns = _cut_carefully(data, separator, data_line, len(header), path)
    except UnicodeError:
        raise DataError(
            f"{path.name} is not {encoding.upper()} text. Save it as CSV UTF-8, or pass its encoding, "
            "such as encoding='cp1252' or 'utf-16'."
        ) from None
    return pa.table(columns, header), separator


def _read_bytes(path: Path, encoding: str) -> bytes:
    try:
        with OPENERS.get(path.suffix.lower(), lambda plain: plain.open("rb"))(path) as file:
            data: bytes = file.read()
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DataError(f"{path.name} cannot be read: {error}") from None
    if codecs.lookup(encoding).name != "utf-8":
        data = data.decode(encoding).encode()
    if b"\0" in data[:100]:
        raise UnicodeError
    return data.removeprefix(codecs.BOM_UTF8)


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _rows(data: bytes, separator: str, strict: bool = False) -> Iterator[Row]:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader, line = csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=True), 1
    try:
        for cells in reader:
            yield Row(line, reader.line_num, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise csv.Error(line) from None


def _find_separator(data: bytes, path: Path) -> tuple[str, list[Row]]:
    """The separator that cuts most lines alike, and the first rows that it gives."""
    options = []
    for separator in SEPARATORS:
        filled = (row for row in _rows(data, separator) if not is_blank(row.cells))
        rows = [row for row in islice(filled, HEAD) if not row.cells[0].lower().startswith("sep=")]
        if rows:
            width = usual_width(rows)
            alike = sum(len(row.cells) == width for row in rows) / len(rows)
            options.append(((width > 1, _quotes_fit(data, separator), alike, width), separator, rows))
    if len(options) < len(SEPARATORS):
        raise DataError(f"{path.name} is empty.")
    _, separator, rows = max(options, key=lambda option: option[0])
    return separator, rows


def _quotes_fit(data: bytes, separator: str) -> bool:
    try:
        list(islice(_rows(data, separator, strict=True), HEAD))
    except csv.Error:
        return False
    return True


def _cut_quickly(data: bytes, separator: str, data_line: int, width: int) -> list[pa.ChunkedArray] | None:
    """The columns of a file whose rows are all as wide as its header, and whose quotes are beyond doubt."""
    labels, has_quotes = [str(position) for position in range(width)], b'"' in data
    if has_quotes and f'{separator} "'.encode() in data:
        return None
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(skip_rows=data_line - 1, column_names=labels),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(labels, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
        if not has_quotes or not any(map(_has_line_break, table.columns)):
            return list(table.columns)
    return None


def _has_line_break(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, r"[\r\n]")).as_py())


def _cut_carefully(data: bytes, separator: str, data_line: int, width: int, path: Path) -> list[pa.ChunkedArray]:
    """The columns of any file in which each row can be told without a guess."""
    rows = _checked_rows(data, separator, data_line, width, path)
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while block := list(islice(rows, 50_000)):
        for column, cells in zip(chunks, zip(*block, strict=True), strict=True):
            column.append(pa.array([cell or None for cell in cells], pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def _checked_rows(data: bytes, separator: str, data_line: int, width: int, path: Path) -> Iterator[list[str]]:
    def open_quote(line: object) -> DataError:
        return DataError(
            f"{path.name} has a quote on line {line} that is not closed where its cell ends, so rows would be lost. "
            "Close it, or write it twice inside a quoted cell."
        )

    try:
        for row in _rows(data, separator, strict=True):
            if row.line < data_line or is_blank(row.cells):
                continue
            if row.last_line > row.line and _swallows_rows(row.cells, separator):
                raise open_quote(row.line)
            if len(row.cells) < width or not is_blank(row.cells[width:]):
                raise DataError(
                    f"{path.name} has {len(row.cells)} cells on line {row.line}, and {width} in its header. "
                    f"Complete or delete that line, or put quotes round a cell that holds {separator!r}."
                )
            yield row.cells[:width]
    except csv.Error as line:
        raise open_quote(line) from None


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether two stray quotes have made one cell of several rows: each line of it is then as wide as a row."""
    lines = [line.split(separator) for line in separator.join(cells).splitlines() if line]
    starts = {shape_of(line[0]) for line in lines}
    return len(lines) > 1 and len(cells) > 1 and len(starts) == 1 and all(len(line) == len(cells) for line in lines)
