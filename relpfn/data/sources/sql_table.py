"""Fetch the rows of a SQL table, whatever its cells hold."""

import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy.dialects import postgresql

from relpfn.data.arrow import FIRST_MOMENT, LAST_MOMENT, iso_moments, to_series
from relpfn.data.keys import GUID
from relpfn.data.sources.passwords import without_secrets
from relpfn.data.sources.stored import PIECE, Among, QueriedTable, Since
from relpfn.data.sources.text_columns import convert_cells
from relpfn.data.table import DataError

BLOCK = 4000  # rows held as Python objects at a time; more would leave the cache
MAX_KEYS = 1000  # in one IN list, which is all that Oracle takes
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
        return self._frame(columns, self._blocks(self._select(columns)))

    def count(self) -> int:
        ((rows,),) = chain.from_iterable(self._blocks(sql.select(sql.func.count()).select_from(self.table)))
        return int(rows)

    def some_rows(self, columns: Sequence[str], size: int) -> pd.DataFrame:
        return self._frame(columns, self._blocks(self._select(columns).limit(size)))

    def scan(self, columns: Sequence[str], hint: Among | Since | None = None) -> Iterator[pd.DataFrame]:
        query = self._select(columns).order_by(*(self.table.c[name] for name in self.primary_key if name in self.types))
        blocks = chain.from_iterable(self._blocks(query.where(condition)) for condition in self._conditions(hint))
        for first in blocks:
            yield self._frame(columns, chain([first], islice(blocks, PIECE // BLOCK - 1)))

    def seeks(self, column: str, keys: pd.Index, in_order: bool) -> bool:
        with self.server.snapshot() as connection, warnings.catch_warnings(action="ignore", category=sql.exc.SAWarning):
            indexes = sql.inspect(connection).get_indexes(self.table.name, self.table.schema)
        leading = [*self.primary_key[:1], *(index["column_names"][0] for index in indexes)]
        return column in leading and self._compares_alike(column, keys)

    def _compares_alike(self, column: str, keys: pd.Index) -> bool:
        """Whether the server would match `keys` as we do, to whom '007' is 7 and a GUID has no letter case."""
        kind = self.types[column]
        if keys.dtype == np.int64:
            return isinstance(kind, sql.Integer | sql.Numeric)
        if isinstance(kind, sql.Uuid):
            return bool(keys.str.fullmatch(GUID).all())
        is_text = isinstance(kind, sql.String) and not isinstance(kind, sql.Enum)
        return is_text and not keys.str.fullmatch(GUID).any()

    def _conditions(self, hint: Among | Since | None) -> list[sql.ColumnElement[bool]]:
        """Each is for one query. The keys travel as parameters, never as part of its text."""
        dialect = self.server.engine.dialect.name
        if isinstance(hint, Since) and isinstance(self.types[hint.column], sql.DateTime) and dialect != "sqlite":
            return [self.table.c[hint.column] >= hint.moment]
        if not isinstance(hint, Among) or not self._compares_alike(hint.column, hint.keys):
            return [sql.true()]
        column, keys = self.table.c[hint.column], hint.keys.tolist()
        if dialect == "postgresql":
            kind = sql.BigInteger() if hint.keys.dtype == np.int64 else sql.Text()
            array = sql.literal(keys, sql.ARRAY(kind))
            is_uuid = isinstance(self.types[hint.column], sql.Uuid)
            return [column == sql.any_(sql.cast(array, sql.ARRAY(sql.Uuid())) if is_uuid else array)]
        if dialect == "sqlite":
            return [column.in_(sql.select(sql.func.json_each(json.dumps(keys)).table_valued("value")))]
        return [column.in_(keys[start : start + MAX_KEYS]) for start in range(0, len(keys), MAX_KEYS)]

    def _select(self, columns: Sequence[str]) -> sql.Select[Any]:
        return sql.select(*map(self._selected, columns)).select_from(self.table)

    def _selected(self, name: str) -> sql.ColumnElement[Any]:
        """The column, in a form that the driver can hand over."""
        column, kind = self.table.c[name], self.types[name]
        if self.server.engine.dialect.name != "postgresql":
            return column
        if isinstance(kind, sql.DateTime | sql.Date):  # 'infinity' means never
            first, last = sql.text(f"'{FIRST_MOMENT.date()}'"), sql.text(f"'{LAST_MOMENT.date()}'")
            return sql.case((column.between(first, last), column)).label(name)
        if isinstance(kind, postgresql.MONEY):
            return sql.cast(column, sql.Numeric).label(name)
        return sql.cast(column, sql.Text).label(name) if isinstance(kind, sql.JSON | sql.Uuid | sql.ARRAY) else column

    def _blocks(self, query: sql.Select[Any]) -> Iterator[Sequence[Any]]:
        with self.server.snapshot(f"table {self.name!r} of ") as connection:
            if connection.dialect.name == "sqlite":  # it streams by itself, and SQLAlchemy's rows would double the time
                with connection.execute(query) as result:
                    yield from iter(partial(result.cursor.fetchmany, BLOCK), [])
            else:
                with connection.execute(query, execution_options={"yield_per": BLOCK}) as result:
                    yield from (list(map(tuple, rows)) for rows in result.partitions())

    def _frame(self, columns: Sequence[str], blocks: Iterable[Sequence[Any]]) -> pd.DataFrame:
        chunks: dict[str, list[pa.Array]] = {name: [] for name in columns}
        mixed = set()
        for rows in blocks:
            for name, values in zip(columns, pd.DataFrame(rows, dtype=object).to_numpy().T, strict=True):
                typed = _typed(values)
                if typed is None:
                    mixed.add(name)
                chunks[name].append(_as_text(values) if typed is None else typed)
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
