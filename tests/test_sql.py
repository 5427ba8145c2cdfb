import sqlite3
import traceback

import duckdb
import pandas as pd
import pytest
import sqlalchemy
from postgres import execute, new_database, running_server
from test_sources import features

from relpfn import Database, DataError, DataWarning
from relpfn.data.sources.sql_table import SqlTable

SHOP = """
    create table customers (customer_id bigint primary key, plan text);
    create table orders (order_id bigint primary key, buyer bigint references customers (customer_id),
        placed_at timestamp, amount numeric(12, 2), channel text);
    create table "odd"" name; --" (big bigint, x text);
    insert into "odd"" name; --" values (9007199254740993, null), (null, null);
"""
PAIR = """
    create table customers (customer_id int primary key, plan text);
    create table orders (customer_id int references customers, placed_at timestamp, secret text);
    insert into customers values (1, 'free'), (2, 'paid');
    insert into orders values (1, '2024-01-01', 'x'), (2, '2024-02-01', 'y'), (2, '2024-03-01', 'z');
"""


@pytest.fixture(scope="module")
def server():
    with running_server() as folder:
        yield folder


@pytest.fixture
def postgres(server):
    return new_database(server)


def sqlite(path, script):
    with sqlite3.connect(path) as connection:
        connection.executescript(script)
    return path


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "engine", "duckdb"])
def test_databases_use_declared_keys(shop, tmp_path, request, kind):
    tables = shop | {"orders": shop["orders"].rename(columns={"customer_id": "buyer"})}
    if kind == "duckdb":
        with duckdb.connect(source := tmp_path / "shop.db") as connection:
            connection.execute(SHOP)
            for name, df in tables.items():
                connection.from_df(df).insert_into(name)
    else:
        if kind == "sqlite":
            engine = sqlalchemy.create_engine(f"sqlite:///{sqlite(tmp_path / 'shop.db', SHOP)}")
        else:
            execute(engine := request.getfixturevalue("postgres"), SHOP)
        for name, df in tables.items():
            df.to_sql(name, engine, if_exists="append", index=False)
        source = engine if kind == "engine" else str(engine.url)
    db = Database.read(source)
    assert db.tables["orders"].foreign_keys == {"buyer": "customers"}
    assert db.tables['odd" name; --'].df["big"][0] == 9007199254740993
    pd.testing.assert_frame_equal(features(db), features(Database(shop)))


def test_partitions_are_read_once_through_their_parent(postgres):
    execute(
        postgres,
        """create table customers (customer_id int primary key); insert into customers values (1);
        create table orders (customer_id int references customers, placed_at date) partition by range (placed_at);
        create table orders_old partition of orders for values from (minvalue) to ('2024-01-01');
        create table orders_new partition of orders default;
        insert into orders values (1, '2023-05-05'), (1, '2024-05-05')""",
    )
    assert {name: len(t.df) for name, t in Database.read(postgres.url).tables.items()} == {"customers": 1, "orders": 2}


@pytest.mark.parametrize("kind", ["postgres", "sqlite"])
def test_all_tables_are_read_as_of_one_moment(kind, request, tmp_path, monkeypatch):
    if kind == "postgres":
        execute(engine := request.getfixturevalue("postgres"), PAIR)
    else:
        path = sqlite(tmp_path / "a.db", f"pragma journal_mode=wal; {PAIR}")
        engine = sqlalchemy.create_engine(f"sqlite:///{path}", isolation_level="AUTOCOMMIT")
    read = SqlTable.read

    def read_while_others_write(table):
        df = read(table)
        if table.name == "customers":
            execute(engine, "insert into customers values (3, 'new')")
            execute(engine, "insert into orders values (3, '2024-04-01', 'w')")
        return df

    monkeypatch.setattr(SqlTable, "read", read_while_others_write)
    assert Database.read(engine.url).links["orders"]["customer_id"].tolist() == [0, 1, 1]


def test_a_table_without_a_grant_is_named_and_an_ignored_column_is_never_fetched(postgres):
    grants = "grant select on customers to analyst; grant select (customer_id, placed_at) on orders to analyst"
    execute(postgres, f"{PAIR} create table salaries (x int); create role analyst login; {grants}")
    url = postgres.url.set(username="analyst")
    with pytest.warns(DataWarning, match=r"salaries \(no permission\)"):
        db = Database.read(url, {"orders": {"ignore": ["secret"]}})
    assert len(db.tables["orders"].df) == 3 and db.tables["orders"].df["secret"].isna().all()
    with pytest.raises(DataError, match="table 'orders'.*permission denied"):
        Database.read(url, tables=["orders"])


def test_views_and_other_schemas_can_be_picked(postgres):
    execute(
        postgres, f"{PAIR} create schema sales; create view sales.visits as select customer_id, placed_at from orders"
    )
    db = Database.read(postgres.url, tables=["public.Customers", "sales.visits"])
    assert list(db.tables) == ["customers", "visits"] and db.tables["visits"].foreign_keys == {
        "customer_id": "customers"
    }
    with pytest.raises(DataError, match="no table 'visits'"):
        Database.read(postgres.url, tables=["visits"])


def test_infinity_byte_keys_json_and_money_are_read(postgres):
    execute(
        postgres,
        r"""create table users (id bytea primary key, until timestamptz, due date, about jsonb, fee money, n numeric,
            token uuid, tags text[], span int4range, wait interval);
        create table visits (user_id bytea references users, seen_at timestamp);
        insert into users values
            ('\xff00', 'infinity', '-infinity', '{"a": 1}', 12.5, 'NaN', gen_random_uuid(), '{a}', '[1,3)', '1 day'),
            ('\xfe', '2024-01-01 12:00+01', '2024-01-02', '[1, "b"]', null, 0.1, null, null, null, null),
            ('\x01', null, null, '3', 1, 2, null, '{}', null, null);
        insert into visits values ('\xfe', '2024-01-01'), ('\xff00', '2024-01-02')""",
    )
    db = Database.read(postgres.url, {"users": {"time_column": None}})
    users = db.tables["users"].df
    assert db.links["visits"]["user_id"].tolist() == [1, 0]
    assert users["until"].dropna().tolist() == [pd.Timestamp("2024-01-01 11:00", tz="UTC")]
    assert users["due"].count() == 1 and users["fee"].sum() == 13.5 and users["n"].sum() == 2.1


def test_duckdb_infinity_is_missing_and_its_views_are_named(tmp_path):
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute("create table t (x date, y timestamp); insert into t values ('infinity', '-infinity')")
        connection.execute("create schema s; create view s.v as select 1 as x")
    with pytest.warns(DataWarning, match=r"s\.v"):
        assert Database.read(tmp_path / "a.duckdb").tables["t"].df.isna().all(axis=None)
    assert list(Database.read(tmp_path / "a.duckdb", tables=["s.v"]).tables) == ["v"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql+psycopg://nobody:SEKRET@/shop?host={folder}",
        "postgresql+psycopg://nobody@/shop?host={folder}&password=SEKRET",
        "postgresql+psycopg://nobody:SEKRET@/SEKRET?host={folder}",
        "postgresql://nobody:SEKRET/shop",
        "postgresql:/nobody:SEKRET@/shop",
        "nosuchdriver://nobody:SEKRET@/shop",
    ],
)
def test_no_error_shows_a_password(server, url):
    with pytest.raises((DataError, FileNotFoundError)) as error:
        Database.read(url.format(folder=server))
    assert "SEKRET" not in "".join(traceback.format_exception(error.value))


def test_composite_and_alternate_keys_are_followed(tmp_path):
    script = """create table teams (a, b, primary key (a, b)); create table users (id primary key, mail unique);
        create table games (a, b, mail references users (mail), foreign key (a, b) references teams (a, b));
        insert into teams values (1, 1), (1, 2); insert into users values (7, 'x'), (8, 'y');
        insert into games values (1, 2, 'y'), (1, 1, null);"""
    db = Database.read(sqlite(tmp_path / "a.db", script))
    links = {db.tables["games"].foreign_keys[key]: rows.tolist() for key, rows in db.links["games"].items()}
    assert links == {"teams": [1, 0], "users": [1, -1]}
    db.save_schema(tmp_path / "schema.yaml")
    assert Database.read(tmp_path / "a.db", tmp_path / "schema.yaml").links["games"]["mail→id"].tolist() == [1, -1]


def test_one_declared_link_leaves_the_others_to_be_inferred(tmp_path):
    script = f"""{PAIR} create table products (product_id integer primary key); insert into products values (7), (8);
        alter table orders add product_id; update orders set product_id = 6 + customer_id"""
    links = Database.read(sqlite(tmp_path / "a.db", script)).tables["orders"].foreign_keys
    assert links == {"customer_id": "customers", "product_id": "products"}


@pytest.mark.parametrize("url", ["sqlite:///{}/missing.db", "sqlite:///file:{}/missing.db?uri=true", "sqlite://"])
def test_a_wrong_sqlite_url_creates_and_reads_nothing(tmp_path, url):
    with pytest.raises((FileNotFoundError, DataError), match="no file"):
        Database.read(url.format(tmp_path))
    assert not list(tmp_path.iterdir())


def test_sqlite_columns_of_mixed_types(tmp_path):
    script = "create table t (n, big); insert into t values (1.5, 9007199254740993), ('', ''), (2, 5), ('N/A', null)"
    df = Database.read(sqlite(tmp_path / "a.db", script)).tables["t"].df
    assert df["n"].fillna(0).tolist() == [1.5, 0, 2, 0] and df["big"].dropna().tolist() == [9007199254740993, 5]


def test_numbers_that_sqlite_stores_as_text_are_numbers(shop, tmp_path):
    with sqlite3.connect(tmp_path / "shop.db") as connection:
        for name, df in shop.items():
            df.astype(str).to_sql(name, connection, index=False)
    pd.testing.assert_frame_equal(features(Database.read(tmp_path / "shop.db")), features(Database(shop)))
