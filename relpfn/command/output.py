"""Where predictions go. Each place is checked before the work starts, and written whole or not at all."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow.parquet
import sqlalchemy as sql

from relpfn.data.sources.passwords import without_secrets
from relpfn.data.sources.sql_database import engine_for, parse_url
from relpfn.data.table import DataError
from relpfn.export import write_frame

SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


@dataclass(frozen=True)
class FileOutput:
    """A file of earlier predictions is replaced, as a nightly job expects. Any other file takes `overwrite`."""

    path: Path
    overwrite: bool

    def check(self) -> None:
        folder = next(parent for parent in self.path.absolute().parents if parent.exists())
        if self.path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise DataError(f"No file can be written at {self.path}.")
        if self.path.exists() and not self.overwrite and not are_predictions(self._columns()):
            raise DataError(f"{self.path} exists, and holds no predictions. Pass --overwrite to replace it.")

    def write(self, frame: pd.DataFrame) -> None:
        self.check()
        write_frame(frame, self.path)

    def _columns(self) -> list[str]:
        try:
            is_csv = self.path.suffix != ".parquet"
            return list(pd.read_csv(self.path, nrows=0) if is_csv else pyarrow.parquet.read_schema(self.path).names)
        except ValueError:
            return []

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class TableOutput:
    url: sql.URL
    schema: str | None
    table: str
    if_exists: str  # as `DataFrame.to_sql` has it

    def check(self) -> None:
        with self._transaction() as connection:
            if self.if_exists == "fail" and sql.inspect(connection).has_table(self.table, self.schema):
                raise DataError(f"Table {self.table!r} exists. Pass --overwrite to replace it, or --append.")

    def write(self, frame: pd.DataFrame) -> None:
        with self._transaction() as connection:
            frame.to_sql(
                self.table, connection, schema=self.schema, if_exists=self.if_exists, index=False, chunksize=10_000
            )

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        try:
            with engine_for(self.url).begin() as connection:
                if connection.dialect.name == "sqlite":  # whose driver would drop a table outside the transaction
                    connection.exec_driver_sql("BEGIN")
                yield connection
        except (sql.exc.SQLAlchemyError, pd.errors.DatabaseError) as error:
            cause = error.__cause__ if isinstance(error, pd.errors.DatabaseError) else error
            reason = without_secrets(str(getattr(cause, "orig", error)), self.url)
            raise DataError(f"Cannot write {self}: {reason}") from None

    def __str__(self) -> str:
        return f"table {self.table!r} of the {self.url.get_backend_name()} database"


def choose_output(target: str, table: str | None, overwrite: bool, append: bool) -> FileOutput | TableOutput:
    path, is_url = Path(target).expanduser(), "://" in target
    if is_url or path.suffix.lower() in SQLITE_SUFFIXES:
        if not table:
            raise DataError("The output is a database, so name the table to write with --table.")
        url = parse_url(target) if is_url else sql.URL.create("sqlite", database=str(path))
        schema, _, name = table.rpartition(".")
        return TableOutput(url, schema or None, name, "replace" if overwrite else "append" if append else "fail")
    if path.suffix not in (".csv", ".parquet") or table or append:
        raise DataError(
            "--output takes a .csv or .parquet file or, with --table and perhaps --append, a SQLAlchemy URL or a "
            f"SQLite file ({', '.join(SQLITE_SUFFIXES)})."
        )
    return FileOutput(path, overwrite)


def are_predictions(columns: Collection[object]) -> bool:
    """Whether a table with these columns is one that the command wrote."""
    return {"cutoff", "question"} <= set(columns) and bool({"probability", "prediction", "score"} & set(columns))
