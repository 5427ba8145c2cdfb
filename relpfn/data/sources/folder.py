"""Find the tables in a folder or a file, and name whatever else is there."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from relpfn.data.sources.csv_file import OPENERS, CsvTable
from relpfn.data.sources.parquet import ParquetTable, share_columns
from relpfn.data.sources.stored import StoredTable, pick
from relpfn.data.sources.workbook import sheets_of
from relpfn.data.table import DataError, DataWarning

SCHEMA_FILES = ("schema.yaml", "schema.yml")
TEXT = (".csv", ".tsv")
PARQUET = (".parquet", ".pq", ".parq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
FORMATS = "CSV, Parquet, Excel, SQLite and DuckDB files"
PART = re.compile(r"part[-._]\d+.*|[^=]+=.*")  # how Spark, Dask and Hive name the pieces of one table
NO_DATA = re.compile(r"(?i)[.~].*|_SUCCESS|_(common_)?metadata|__pycache__|__MACOSX|(readme|licen[cs]e)(\..*)?")


def open_folder(folder: Path, wanted: Sequence[str] | None, encoding: str) -> dict[str, StoredTable]:
    paths, unread = _entries(folder), []
    if (folder / "tables").is_dir():
        unread = [path.name for path in paths if _format(path) in TEXT + PARQUET + WORKBOOKS]
        paths = _entries(folder / "tables")
    elif paths and all(PART.fullmatch(path.name) for path in paths):
        paths = [folder.resolve()]
    # A workbook or an archive beside a plain file of its name is where that file came from.
    plain = {path.stem for path in paths if _is_plain(path)}
    found: dict[str, StoredTable] = {}
    for path in paths:
        try:
            tables = _tables_in_folder(path, encoding) if path.is_dir() else _tables_in_file(path, encoding)
        except DataError as error:
            unread.append(f"{path.name} ({error})")
            continue
        if len(tables) == 1 and _format(path) in WORKBOOKS:
            tables[0].name = path.stem
        if not tables or (not _is_plain(path) and any(table.name in plain for table in tables)):
            unread.append(path.name)
            continue
        for table in tables:
            if table.name in found and (wanted is None or table.name in wanted):
                raise DataError(f"{folder} has two files for table {table.name!r}, one of them {path.name}. Keep one.")
            found[table.name] = table
    if not found:
        raise DataError(f"{folder} has no table that can be read. It holds: {', '.join(unread) or 'nothing'}.")
    if unread and wanted is None:
        message = f"Not read from {folder}: {', '.join(unread)}. Each table needs one CSV, Parquet or Excel file."
        warnings.warn(f"{message} Pass tables=[...] to say which there are.", DataWarning, stacklevel=2)
    return {name: found[name] for name in pick(list(found), wanted)}


def open_file(path: Path, wanted: Sequence[str] | None, encoding: str) -> dict[str, StoredTable]:
    is_text = _format(path) == ".txt"  # in a folder it may be a note, but this one was asked for
    tables = [CsvTable(_name(path), [path], encoding)] if is_text else _tables_in_file(path, encoding)
    if not tables:
        raise DataError(f"{path.name} holds no table that can be read. relpfn reads {FORMATS}.")
    found = {table.name: table for table in tables}
    return {name: found[name] for name in pick(list(found), wanted)}


def _tables_in_file(path: Path, encoding: str) -> list[StoredTable]:
    if _format(path) in TEXT:
        return [CsvTable(_name(path), [path], encoding)]
    if _format(path) in PARQUET:
        return [ParquetTable(_name(path), [path])]
    return list(sheets_of(path)) if _format(path) in WORKBOOKS else []


def _tables_in_folder(folder: Path, encoding: str) -> list[StoredTable]:
    """A subfolder is a table if all its files are pieces of one."""
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie", "metadata")):
        return []  # a lakehouse table keeps the files of deleted rows, and only its log tells them apart
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not any(part.startswith("_") or NO_DATA.fullmatch(part) for part in path.relative_to(folder).parts)
    ]
    if files and all(_format(path) in PARQUET for path in files) and share_columns(files):
        return [ParquetTable(_name(folder) if _format(folder) in PARQUET else folder.name, files, folder)]
    if files and all(_format(path) in TEXT and PART.fullmatch(path.name) and path.parent == folder for path in files):
        return [CsvTable(_name(folder) if _format(folder) in TEXT else folder.name, files, encoding)]
    return []


def _entries(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir())
    return [path for path in paths if not NO_DATA.fullmatch(path.name) and path.name.lower() not in SCHEMA_FILES]


def _is_plain(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in TEXT + PARQUET


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in OPENERS else path


def _format(path: Path) -> str:
    return _uncompressed(path).suffix.lower()


def _name(path: Path) -> str:
    return _uncompressed(path).stem.removesuffix(".snappy")
