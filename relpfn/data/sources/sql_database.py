"""Find the tables of a SQL database and their declared keys, on one read-only snapshot."""

import sqlite3
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import sqlalchemy as sql

from relpfn.data.sources.sql_table import Server, SqlTable
from relpfn.data.sources.stored import Link, pick, short_names
from relpfn.data.table import DataError, DataWarning

Place = tuple[str | None, str]  # a schema, or None for the default one, and a table
PARTITIONS = """select relname from pg_inherits join pg_class on oid = inhrelid
    where relnamespace = (select oid from pg_namespace where nspname = current_schema())"""
READABLE = """select relname from pg_class where relkind in ('r', 'p', 'f') and has_any_column_privilege(oid, 'select')
    and relnamespace = (select oid from pg_namespace where nspname = current_schema())"""


@contextmanager
def open_server(source: str | sql.URL | sql.Engine, wanted: Sequence[str] | None) -> Iterator[dict[str, SqlTable]]:
    if isinstance(source, sql.Engine):
        opened = _open(Server(source, f"the {source.dialect.name} database"), wanted)
    elif (url := parse_url(source)).get_backend_name() == "sqlite":
        opened = open_sqlite(_sqlite_path(url), wanted)
    else:
        opened = _open(Server(engine_for(url), f"the {url.get_backend_name()} database"), wanted)
    with opened as tables:
        yield tables


@contextmanager
def open_sqlite(path: Path, wanted: Sequence[str] | None) -> Iterator[dict[str, SqlTable]]:
    read_only = f"{path.resolve().as_uri()}?mode=ro"
    engine = sql.create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(read_only, uri=True), poolclass=sql.NullPool
    )
    with _open(Server(engine, path.name), wanted) as tables:
        yield tables


def parse_url(source: str | sql.URL) -> sql.URL:
    try:
        return sql.make_url(source)
    except (ValueError, sql.exc.ArgumentError):
        pass  # raised outside this block, because the parser's own error quotes the password
    raise DataError("The URL cannot be read. Write it as dialect://user:password@host:port/database.")


def engine_for(url: sql.URL) -> sql.Engine:
    try:
        return sql.create_engine(url, poolclass=sql.NullPool)
    except (ImportError, sql.exc.NoSuchModuleError) as error:
        raise DataError(f"There is no driver for {url.drivername} URLs: {error}. Install one.") from None


def _sqlite_path(url: sql.URL) -> Path:
    name = url.database or ""
    if name.startswith("file:"):
        name = unquote(urlsplit(name).path)
    if name in ("", ":memory:"):
        raise DataError("This SQLite URL names no file. Write sqlite:///shop.db, or pass the engine itself.")
    if not Path(name).expanduser().is_file():
        raise FileNotFoundError(f"There is no file at {name}.")
    return Path(name).expanduser()


@contextmanager
def _open(server: Server, wanted: Sequence[str] | None) -> Iterator[dict[str, SqlTable]]:
    with server.snapshot() as connection:
        inspector = sql.inspect(connection)
        if wanted is None:
            places = _default_places(connection, inspector, server.shown)
        else:
            places = [_find(inspector, name) for name in ([wanted] if isinstance(wanted, str) else wanted)]
            places = list(dict.fromkeys(places))
        tables = {
            place: SqlTable(name, server, *place, inspector.get_columns(place[1], place[0]))
            for name, place in zip(short_names(places), places, strict=True)
        }
        _declare_keys(inspector, tables)
        yield {table.name: table for table in tables.values()}


def _default_places(connection: sql.Connection, inspector: sql.Inspector, shown: str) -> list[Place]:
    """The default schema's tables. A partition is left out, since its rows are read with its parent's."""
    names = inspector.get_table_names()
    unread = [f"view {name}" for name in _views(inspector, None)]
    if connection.dialect.name == "postgresql":
        partitions, readable = (set(connection.scalars(sql.text(query))) for query in (PARTITIONS, READABLE))
        names = sorted({*names, *inspector.get_foreign_table_names()} - partitions)  # type: ignore[attr-defined]
        unread += [f"table {name} (no permission)" for name in names if name not in readable]
        names = [name for name in names if name in readable]
    advice = "Pick tables, views and `schema.table` names with tables=[...]."
    if not names:
        raise DataError(f"There is no table to read in the default schema of {shown}. {advice}")
    if unread:
        warnings.warn(f"Not read from {shown}: {', '.join(unread)}. {advice}", DataWarning, stacklevel=2)
    return [(None, name) for name in names]


def _views(inspector: sql.Inspector, schema: str | None) -> list[str]:
    views = inspector.get_view_names(schema)
    return views + inspector.get_materialized_view_names(schema) if inspector.dialect.name == "postgresql" else views


def _find(inspector: sql.Inspector, name: str) -> Place:
    def names_in(schema: str | None) -> list[str]:
        return inspector.get_table_names(schema) + _views(inspector, schema)

    prefix, _, rest = name.partition(".")
    schemas = {schema.lower(): schema for schema in inspector.get_schema_names()}
    if name in names_in(None) or not rest or prefix.lower() not in schemas:
        return None, pick(names_in(None), [name])[0]
    schema = schemas[prefix.lower()]
    return (None if schema == inspector.default_schema_name else schema), pick(names_in(schema), [rest])[0]


def _declare_keys(inspector: sql.Inspector, tables: dict[Place, SqlTable]) -> None:
    by_lower = {(schema, name.lower()): table for (schema, name), table in tables.items()}
    for (schema, name), table in tables.items():
        table.primary_key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
        for link in inspector.get_foreign_keys(name, schema):
            home = None if link["referred_schema"] == inspector.default_schema_name else link["referred_schema"]
            parent = tables.get((home, link["referred_table"])) or by_lower.get((home, link["referred_table"].lower()))
            if parent is not None:
                table.links.append(Link(link["constrained_columns"], parent, link["referred_columns"]))
