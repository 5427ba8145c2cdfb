"""Fetch the rows of a SQL table, whatever its cells hold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy.dialects import postgresql

from relpfn.data.arrow import FIRST_MOMENT, LAST_MOMENT, iso_moments, to_series
from relpfn.data.sources.cells import convert_cells
from relpfn.data.sources.passwords import without_secrets
from relpfn.data.sources.stored import QueriedTable
from relpfn.data.table import DataError

CHUNK = 20_000  # rows held as Python objects at a time
SNAPSHOT: dict[str, dict[str, Any]] = {
    "postgresql": {"isolation_level": "REPEATABLE READ", "postgresql_readonly": True},
    "mysql": {"isolation_level": "REPEATABLE READ"},
    "mariadb": {"isolation_level": "REPEATABLE READ"},
    "oracle": {"isolation_level": "SERIALIZABLE"},
}


class Server:
    def __init__(self, engine: sql.Engine, shown: str) -> None:
        self.engine, self.shown = engine, shown
        self._connection: sql.Connection | None = None

    @contextmanager
    def snapshot(self, reading: str = "") -> Iterator[sql.Connection]:
        """A connection that sees the database as of one moment. A nested block shares the outer one's."""
        driver_error = getattr(self.engine.dialect.dbapi, "Error", sql.exc.DBAPIError)
        try:
            if self._connection is not None:
                yield self._connection
                return
            with self.engine.connect() as connection:
                self._begin(connection)
                self._connection = connection
                try:
                    yield connection
                finally:
                    self._connection = None
        except (sql.exc.SQLAlchemyError, driver_error) as error:
            cause = without_secrets(str(getattr(error, "orig", error)), self.engine.url)
            raise DataError(f"Could not read {reading}{self.shown}: {cause}") from None

    @staticmethod
    def _begin(connection: sql.Connection) -> None:
        connection.execution_options(**SNAPSHOT.get(connection.dialect.name, {}))
        # SQLite's driver opens no transaction for reads.
        if connection.dialect.name == "sqlite" and not connection.connection.in_transaction:
            connection.exec_driver_sql("begin")


class SqlTable(QueriedTable):
    def __init__(self, name: str, server: Server, schema: str | None, table: str, columns: Sequence[Any]) -> None:
        super().__init__(name)
        self.server, self.types = server, {column["name"]: column["type"] for column in columns}
        # Untyped, so that dates which SQLite stores as text reach our parser as they are.
        self.table = sql.table(table, *map(sql.column, self.types), schema=schema)

    @property
    def columns(self) -> list[str]:
        return list(self.types)

    def fetch(self, columns: Sequence[str]) -> pd.DataFrame:
        query = sql.select(*map(self._selected, columns)).select_from(self.table)
        return self._frame(columns, [query])

    def _selected(self, name: str) -> sql.ColumnElement[Any]:
        """The column, in a form that the driver can hand over."""
        column, kind = self.table.c[name], self.types[name]
        if self.server.engine.dialect.name != "postgresql":
            return column
        if isinstance(kind, sql.DateTime | sql.Date):  # 'infinity' means never
            first, last = (sql.literal_column(f"'{moment.isoformat()}'") for moment in (FIRST_MOMENT, LAST_MOMENT))
            return sql.case((column.between(first, last), column)).label(name)
        if isinstance(kind, postgresql.MONEY):
            return sql.cast(column, sql.Numeric).label(name)
        return sql.cast(column, sql.Text).label(name) if isinstance(kind, sql.JSON | sql.Uuid | sql.ARRAY) else column

    def _frame(self, columns: Sequence[str], queries: Sequence[sql.Select[Any]]) -> pd.DataFrame:
        chunks: dict[str, list[pa.Array]] = {name: [] for name in columns}
        mixed = set()
        with self.server.snapshot(f"table {self.name!r} of ") as connection:
            for query in queries:
                with connection.execute(query) as result:
                    while rows := result.cursor.fetchmany(CHUNK):  # SQLAlchemy's own rows would take as long again
                        cells = pd.DataFrame(rows, dtype=object).to_numpy()
                        for name, values in zip(columns, cells.T, strict=True):
                            typed = _typed(values)
                            chunks[name].append(_as_text(values) if typed is None else typed)
                            mixed |= {name} if typed is None else set()
        return pd.DataFrame({name: self._series(name, chunks[name], name in mixed) for name in columns}, copy=False)

    def _series(self, name: str, chunks: list[pa.Array], mixed: bool) -> pd.Series:
        if not chunks:
            return pd.Series([], dtype=object)
        if not mixed:
            with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
                pieces = [pa.table({name: chunk}) for chunk in chunks]
                return to_series(self._dated(name, pa.concat_tables(pieces, promote_options="permissive")[name]))
        # SQLite lets a column hold both numbers and text. It is then read as a CSV file's would be.
        text = pa.chunked_array([_as_text(chunk.to_pylist()) for chunk in chunks])
        return convert_cells(pa.table({name: text}), self).iloc[:, 0]

    def _dated(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_timestamp(column.type) and column.type.tz:
            return column.cast(pa.timestamp("us", "UTC"))
        declared = [*self.primary_key, *(own for link in self.links for own in link.own)]
        if column.type != pa.string() or name in {*declared, *self.keys, *self.entry.get("categorical", ())}:
            return column
        return iso_moments(column) or column


def _typed(values: np.ndarray) -> pa.Array | None:
    """None unless the values are all of one plain type."""
    first = next((value for value in values if value is not None), None)
    if isinstance(first, Decimal):
        whole = all(value is None or (value.is_finite() and value == value.to_integral_value()) for value in values)
        convert = int if whole else float
        values = np.array([None if value is None else convert(value) for value in values], object)
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return None if isinstance(first, dict | list) else pa.array(values)
    return None


def _as_text(values: Any) -> pa.Array:
    return pa.array([None if value is None or value == "" else str(value) for value in values], pa.string())
