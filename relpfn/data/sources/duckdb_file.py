"""A DuckDB file, opened read-only."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from relpfn.data.arrow import to_frame
from relpfn.data.sources.stored import PIECE, Among, Link, QueriedTable, Since, pick, short_names
from relpfn.data.table import DataError, DataWarning

TABLES = "select table_schema, table_name, table_type = 'VIEW' from information_schema.tables order by all"
KEYS = """select schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
    from duckdb_constraints() where constraint_type in ('PRIMARY KEY', 'FOREIGN KEY')"""


class DuckTable(QueriedTable):
    def __init__(self, name: str, path: Path, quoted: str, types: dict[str, str], is_view: bool) -> None:
        super().__init__(name)
        self.path, self.quoted, self.types, self.is_view = path.resolve(), quoted, types, is_view

    @property
    def columns(self) -> list[str]:
        return list(self.types)

    def fetch(self, columns: Sequence[str]) -> pd.DataFrame:
        with _connect(self.path) as connection:
            return to_frame(connection.sql(self._select(columns)).to_arrow_table())

    def count(self) -> int:
        with _connect(self.path) as connection:
            return int(connection.sql(f"select count(*) from {self.quoted}").fetchall()[0][0])

    def some_rows(self, columns: Sequence[str], size: int) -> pd.DataFrame:
        with _connect(self.path) as connection:
            return to_frame(connection.sql(self._select(columns)).limit(size).to_arrow_table())

    def scan(self, columns: Sequence[str], hint: Among | Since | None = None) -> Iterator[pd.DataFrame]:
        with _connect(self.path) as connection:
            query, kind = self._select(columns), "" if hint is None else self.types[hint.column]
            if isinstance(hint, Among) and hint.keys.dtype == np.int64 and kind in ("INTEGER", "BIGINT"):
                connection.register("relpfn_keys", pa.table({"key": hint.keys.to_numpy()}))
                query += f" where {_quote(hint.column)} in (from relpfn_keys)" + (
                    "" if self.is_view else " order by rowid"
                )
            elif isinstance(hint, Since) and kind.startswith(("TIMESTAMP", "DATE")):
                query += f" where {_quote(hint.column)} >= timestamp '{hint.moment.isoformat()}'"
            for batch in connection.sql(query).to_arrow_reader(PIECE):
                yield to_frame(pa.table(batch))

    def _select(self, columns: Sequence[str]) -> str:
        return f"select {', '.join(map(_quote, columns))} from {self.quoted}"


@contextmanager
def open_duckdb(path: Path, wanted: Sequence[str] | None) -> Iterator[dict[str, DuckTable]]:
    """While the file is open, DuckDB lets nobody write to it."""
    with _connect(path) as connection:
        found = connection.sql(TABLES).fetchall()
        by_name = {f"{schema}.{table}": (schema, table) for schema, table, _ in found}
        by_name |= {table: (schema, table) for schema, table, _ in found if schema == "main"}
        if wanted is None:
            wanted = [table for schema, table, is_view in found if schema == "main" and not is_view]
            unread = [f"{schema}.{table}" for schema, table, is_view in found if schema != "main" or is_view]
            message = f"Not read from {path.name}: {', '.join(unread)}. Pick views and other schemas with tables=[...]."
            if unread:
                warnings.warn(message, DataWarning, stacklevel=2)
        places = list(dict.fromkeys(by_name[name] for name in pick(list(by_name), wanted)))
        tables = {}
        for name, (schema, table) in zip(short_names(places), places, strict=True):
            quoted = f"{_quote(schema)}.{_quote(table)}"
            types = {column: kind for column, kind, *_ in connection.sql(f"describe {quoted}").fetchall()}
            tables[schema, table.lower()] = DuckTable(name, path, quoted, types, (schema, table, True) in found)
        for schema, table, own, parent, theirs in connection.sql(KEYS).fetchall():
            child = tables.get((schema, table.lower()))
            if child is not None and parent is None:
                child.primary_key = own
            elif child is not None and (schema, parent.lower()) in tables:
                child.links.append(Link(own, tables[schema, parent.lower()], theirs))
        yield {table.name: table for table in tables.values()}


@contextmanager
def _connect(path: Path) -> Iterator[Any]:
    try:
        import duckdb
    except ImportError:
        raise DataError(f"To read {path.name}, run: pip install 'relpfn[duckdb]'") from None
    try:
        with duckdb.connect(path, read_only=True) as connection:
            yield connection
    except duckdb.Error as error:
        raise DataError(f"Could not read {path.name}: {error}") from None


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
