"""Fetch frames, and whatever is declared about them, from a folder or a SQL database."""

import sqlite3
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import sqlalchemy as sql

from relpfn.data.columns import words
from relpfn.data.csv_file import read_csv
from relpfn.data.schema_file import read_schema
from relpfn.data.table import DataError

Frames = dict[str, pd.DataFrame]
Stated = dict[str, dict[str, Any]]


def read_source(source: Any, overrides: Stated, tables: Any = None, encoding: str = "utf-8") -> tuple[Frames, Stated]:
    path = Path(source).expanduser()
    if "://" in str(source):
        url = sql.make_url(str(source))
        if url.get_backend_name() == "sqlite" and "uri" not in url.query:
            return read_source(url.database or "", overrides)
        frames, stated = _read_sql(sql.create_engine(url), url.render_as_string(hide_password=True))
    elif path.is_dir():
        stated = read_schema(path / "schema.yaml") if (path / "schema.yaml").exists() else {}
        return _read_folder(path, _merge(stated, overrides))
    elif path.is_file():
        read_only = f"{path.resolve().as_uri()}?mode=ro"
        engine = sql.create_engine("sqlite://", creator=lambda: sqlite3.connect(read_only, uri=True))
        frames, stated = _read_sql(
            engine, f"{path} (expected a SQLite file; for CSV or Parquet files, give their folder)"
        )
    else:
        raise FileNotFoundError(f"There is no folder or file at {path}.")
    return frames, _merge(stated, overrides)


def _merge(stated: Stated, overrides: Stated) -> Stated:
    return {name: stated.get(name, {}) | overrides.get(name, {}) for name in stated | overrides}


def _read_folder(folder: Path, stated: Stated) -> tuple[Frames, Stated]:
    folder = folder / "tables" if (folder / "tables").is_dir() else folder
    spelled = {name.lower(): name for name in stated}
    frames: Frames = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() not in (".csv", ".tsv", ".parquet") or path.name.startswith((".", "~")):
            continue
        name = spelled.get(path.stem.lower(), path.stem)
        if name in frames:
            raise DataError(f"{folder} has two files for table {name!r}. Keep one.")
        entry = stated.get(name, {})
        given = [
            entry.get("primary_key"),
            *entry.get("foreign_keys", ()),
            *entry.get("categorical", ()),
            *entry.get("ignore", ()),
        ]
        named = [column for column in (*given, entry.get("time_column")) if column]
        df = _read_parquet(path) if path.suffix.lower() == ".parquet" else read_csv(path, {c.lower() for c in named})
        # The schema's spelling of a column wins over the file's.
        spelling = {"".join(words(column)): column for column in named if column not in df}
        frames[name] = df.rename(columns={column: spelling.get("".join(words(column)), column) for column in df})
    if not frames:
        raise DataError(f"{folder} has no CSV or Parquet files.")
    return frames, stated


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        table = pyarrow.parquet.read_table(path)
    except pa.ArrowInvalid as error:
        raise DataError(f"{path.name} cannot be read as Parquet: {error}") from None
    df = table.to_pandas()
    for column in df:  # pandas would turn long ids with gaps into floats
        if df[column].dtype.kind == "f" and column in table.column_names and pa.types.is_int64(table[column].type):
            df[column] = pd.Int64Dtype().__from_arrow__(table[column])
    return df


def _read_sql(engine: sql.Engine, shown: str) -> tuple[Frames, Stated]:
    frames: Frames = {}
    stated: Stated = {}
    try:
        with engine.connect() as connection:
            inspector = sql.inspect(connection)
            names = inspector.get_table_names()
            for name in names:
                # Untyped, so that dates which SQLite stores as text reach our parser as they are.
                query = sql.select(sql.text("*")).select_from(sql.table(name))
                result = connection.execute(query)
                # Through objects, so that long integers with gaps and decimals arrive whole.
                cells = pd.DataFrame(result.all(), columns=list(result.keys()), dtype=object)
                frames[name] = pd.DataFrame({column: pd.array(cells[column].to_numpy()) for column in cells})
                key = inspector.get_pk_constraint(name)["constrained_columns"]
                stated[name] = {"primary_key": key[0] if len(key) == 1 else None} if key else {}
            for name in names:
                for link in inspector.get_foreign_keys(name):
                    _declare_link(name, link, frames, stated)
    except sql.exc.DBAPIError as error:
        raise DataError(f"Could not read {shown}: {error.orig}") from None
    finally:
        engine.dispose()
    return frames, stated


def _declare_link(name: str, link: Any, frames: Frames, stated: Stated) -> None:
    """Record a declared link. One that does not end at a one-column primary key is rewritten so that it does."""
    parent = {table.lower(): table for table in frames}.get(link["referred_table"].lower())
    if parent is None or link.get("referred_schema"):
        return
    own, theirs = link["constrained_columns"], link["referred_columns"] or [stated[parent].get("primary_key")]
    theirs = [{column.lower(): column for column in frames[parent]}[column.lower()] for column in theirs]
    if not stated[parent].get("primary_key"):
        stated[parent]["primary_key"] = key = "+".join(theirs)
        frames[parent][key] = _joined(frames[parent], theirs)
    key, column = stated[parent]["primary_key"], "+".join(own)
    if theirs == [key] or key == "+".join(theirs):
        frames[name][column] = _joined(frames[name], own)
    else:
        lookup = frames[parent][key].set_axis(_joined(frames[parent], theirs))
        column = f"{column}→{key}"
        frames[name][column] = lookup[lookup.index.notna()].reindex(_joined(frames[name], own)).array
    stated[name].setdefault("foreign_keys", {})[column] = parent


def _joined(df: pd.DataFrame, columns: list[str]) -> pd.Series:
    if len(columns) == 1:
        return df[columns[0]]
    first, *rest = (df[column].astype("string") for column in columns)
    return first.str.cat(rest, sep="\x1f")
