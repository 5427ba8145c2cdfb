"""Fetch tables, and whatever is declared about them, from files or a database server."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from relpfn.data.infer import Stated
from relpfn.data.schema_file import read_schema
from relpfn.data.sources import folder, sql_database
from relpfn.data.sources.duckdb_file import open_duckdb
from relpfn.data.sources.stored import StoredTable
from relpfn.data.table import DataError


@contextmanager
def open_source(
    source: str | Path | sql.URL | sql.Engine, overrides: Stated, tables: Sequence[str] | None, encoding: str
) -> Iterator[tuple[dict[str, StoredTable], Stated]]:
    """The source's tables under the schema's names, and that schema. Inside the block, all reads see one snapshot."""
    stated = _merge(_own_schema(source), overrides)
    with _open(source, tables, encoding) as found:
        spelled = {name.lower(): name for name in stated if name not in found}
        stored = {spelled.get(name.lower(), name): table for name, table in found.items()}
        if tables is not None:
            stated = _of_tables(stated, stored, overrides)
        for name, table in stored.items():
            table.name, table.entry = name, stated.get(name, {})
        yield stored, stated


@contextmanager
def _open(source: Any, tables: Sequence[str] | None, encoding: str) -> Iterator[Mapping[str, StoredTable]]:
    if isinstance(source, sql.URL | sql.Engine) or "://" in str(source):
        with sql_database.open_server(source, tables) as found:
            yield found
        return
    path = Path(source).expanduser()
    if not path.exists():
        mistyped_url = re.search(r"(?i):.*@|password=|pwd=", str(source))
        raise FileNotFoundError(f"There is no folder or file at {'the given path' if mistyped_url else path}.")
    if path.is_dir():
        yield folder.open_folder(path, tables, encoding)
        return
    with path.open("rb") as file:
        magic = file.read(16)
    if magic.startswith(b"SQLite format 3"):
        with sql_database.open_sqlite(path, tables) as found:
            yield found
    elif magic[8:12] == b"DUCK":
        with open_duckdb(path, tables) as found:
            yield found
    else:
        yield folder.open_file(path, tables, encoding)


def _own_schema(source: Any) -> Stated:
    if not isinstance(source, str | Path) or "://" in str(source) or not Path(source).expanduser().is_dir():
        return {}
    files = [path for path in Path(source).expanduser().iterdir() if path.name.lower() in folder.SCHEMA_FILES]
    if len(files) > 1:
        raise DataError(f"{source} has both {' and '.join(sorted(path.name for path in files))}. Keep one.")
    return read_schema(files[0]) if files else {}


def _merge(stated: Stated, overrides: Stated) -> Stated:
    return {name: stated.get(name, {}) | overrides.get(name, {}) for name in stated | overrides}


def _of_tables(stated: Stated, picked: Mapping[str, StoredTable], overrides: Stated) -> Stated:
    """A folder's schema without the tables that were not picked, or the links to them."""
    kept = {name: dict(entry) for name, entry in stated.items() if name in picked or name in overrides}
    for name, entry in kept.items():
        if "foreign_keys" in entry and "foreign_keys" not in overrides.get(name, {}):
            entry["foreign_keys"] = {key: parent for key, parent in entry["foreign_keys"].items() if parent in picked}
    return kept
