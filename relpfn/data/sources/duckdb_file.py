"""A DuckDB file, opened read-only."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from relpfn.data.arrow import to_frame
from relpfn.data.sources.stored import Link, QueriedTable, pick, short_names
from relpfn.data.table import DataError, DataWarning

TABLES = "select table_schema, table_name, table_type = 'VIEW' from information_schema.tables order by all"
KEYS = """select schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
    from duckdb_constraints() where constraint_type in ('PRIMARY KEY', 'FOREIGN KEY')"""


class DuckTable(QueriedTable):
    def __init__(self, name: str, path: Path, schema: str, table: str, columns: Sequence[str]) -> None:
        super().__init__(name)
        self.path, self.quoted, self._columns = path, f"{_quote(schema)}.{_quote(table)}", list(columns)

    @property
    def columns(self) -> list[str]:
        return self._columns

    def fetch(self, columns: Sequence[str]) -> pd.DataFrame:
        with _connect(self.path) as connection:
            query = f"select {', '.join(map(_quote, columns))} from {self.quoted}"
            return to_frame(connection.sql(query).to_arrow_table())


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
            columns = connection.sql(f"from {_quote(schema)}.{_quote(table)}").columns
            tables[schema, table.lower()] = DuckTable(name, path, schema, table, columns)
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
