import os
import sqlite3

import pandas as pd
import pytest
import sqlalchemy

from relpfn import Database, DataError, dfs
from relpfn.data.csv_file import read_csv

ROWS = pd.DataFrame({"customer_id": range(1, 60), "cutoff": pd.Timestamp("2023-03-01")})


def features(db):
    return dfs(db, ROWS, "customers", "customer_id", "cutoff")


SAVED_AS = {
    "clean": lambda df: df.to_csv(index=False),
    "semicolons and decimal commas": lambda df: df.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "tabs and American dates": lambda df: df.to_csv(index=False, sep="\t", date_format="%m/%d/%Y"),
    "byte-order mark and CRLF": lambda df: "\ufeff" + df.to_csv(index=False, lineterminator="\r\n"),
    "title": lambda df: "Export of March\nAll rows\n\n" + df.to_csv(index=False),
    "padded title": lambda df: "Export" + "," * (df.shape[1] - 1) + "\n" + df.to_csv(index=False),
    "empty rows": lambda df: df.to_csv(index=False).replace("\n", "\n\n" + "," * (df.shape[1] - 1) + "\n", 3),
    "saved index": lambda df: df.to_csv(),
    "thousands": lambda df: df.to_csv(index=False, float_format="{:,.2f}".format),
    "sep line": lambda df: "sep=;\n" + df.to_csv(index=False, sep=";"),
}


@pytest.mark.parametrize("style", SAVED_AS)
def test_csv_files_as_people_save_them_give_the_same_features(shop, tmp_path, style):
    for name, df in shop.items():
        (tmp_path / f"{name}.csv").write_bytes(SAVED_AS[style](df).encode())
    pd.testing.assert_frame_equal(features(Database.read(tmp_path)), features(Database(shop)))


@pytest.mark.parametrize(
    "content, message",
    [
        (b"id;x\n1;1.234\n2;2.500\n", "t.x is ambiguous"),
        (b'id,x\n1,"1,234"\n2,"2,500"\n', "t.x is ambiguous"),
        (b"id,x\n1,caf\xe9\n", "not UTF-8"),
        (b"id,x\n1,2\n2,3,4\n3,5\n", "Expected 2 columns"),
        (b"id,x,x\n1,2,3\n", "two columns called 'x'"),
        (b"1,2\n3,4\n", "no header"),
        (b"", "is empty"),
        (b"id,name,x\n1,a,2\n2,b,3\n,Total,5\n", "row of totals"),
        (b"id,x\n,kg\n1,2.5\n2,3.5\n", "but also 'kg'"),
        (
            b"id,x\n" + b"".join(b"%d,%d\n" % (n, n) for n in range(30)) + b"30,oops\n",
            "t.x holds numbers, but also 'oops'",
        ),
    ],
)
def test_a_doubtful_file_gets_a_message_with_the_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_csv(tmp_path / "t.csv")


def test_long_ids_codes_and_namibia_survive(tmp_path):
    (tmp_path / "t.csv").write_text("id,zip,country,x\n9007199254740993,01234,NA,NA\n,99999,DE,1e+3\n")
    df = read_csv(tmp_path / "t.csv")
    assert df.iloc[0, :3].tolist() == [9007199254740993, "01234", "NA"]
    assert df["x"].fillna(-1).tolist() == [-1, 1000]


def test_parquet_with_a_schema_in_another_letter_case(shop, tmp_path):
    Database(shop).save_schema(tmp_path / "schema.yaml")
    for name, df in shop.items():
        df.rename(columns={"customer_id": "CUSTOMER_ID"}).to_parquet(tmp_path / f"{name.title()}.parquet")
    pd.testing.assert_frame_equal(features(Database.read(tmp_path)), features(Database(shop)))


@pytest.mark.parametrize("server", ["sqlite", "postgres"])
def test_sql_databases_use_declared_keys(shop, tmp_path, server):
    url = f"sqlite:///{tmp_path}/shop.db" if server == "sqlite" else os.environ.get("RELPFN_TEST_POSTGRES")
    if url is None:
        pytest.skip("set RELPFN_TEST_POSTGRES to the URL of an empty database")
    engine = sqlalchemy.create_engine(url)
    with engine.begin() as connection:
        for statement in (
            "create table customers (customer_id bigint primary key, plan text)",
            "create table orders (order_id bigint primary key, buyer bigint references customers, "
            "placed_at timestamp, amount numeric(12, 2), channel text)",
            'create table "odd"" name; --" (big bigint, x text)',
            'insert into "odd"" name; --" values (9007199254740993, null), (null, null)',
        ):
            connection.exec_driver_sql(statement)
        for name, df in (shop | {"orders": shop["orders"].rename(columns={"customer_id": "buyer"})}).items():
            df.to_sql(name, connection, if_exists="append", index=False)
    engine.dispose()
    db = Database.read(url)
    assert db.tables["orders"].foreign_keys == {"buyer": "customers"}
    assert db.tables['odd" name; --'].df["big"][0] == 9007199254740993
    pd.testing.assert_frame_equal(features(db), features(Database(shop)))


def test_composite_and_alternate_keys_are_followed(tmp_path):
    with sqlite3.connect(tmp_path / "a.db") as connection:
        connection.executescript(
            "create table teams (a, b, primary key (a, b)); create table users (id primary key, mail unique);"
            "create table games (a, b, mail references users (mail), foreign key (a, b) references teams (a, b));"
            "insert into teams values (1, 1), (1, 2); insert into users values (7, 'x'), (8, 'y');"
            "insert into games values (1, 2, 'y'), (1, 1, null);"
        )
    db = Database.read(tmp_path / "a.db")
    links = {db.tables["games"].foreign_keys[key]: rows.tolist() for key, rows in db.links["games"].items()}
    assert links == {"teams": [1, 0], "users": [1, -1]}


def test_a_wrong_path_creates_nothing(tmp_path):
    with pytest.raises(FileNotFoundError):
        Database.read(f"sqlite:///{tmp_path}/missing.db")
    assert not list(tmp_path.iterdir())
    (tmp_path / "one.csv").write_text("a,b\n1,2\n" * 50)
    with pytest.raises(DataError, match="give their folder"):
        Database.read(tmp_path / "one.csv")


def test_numbers_that_sqlite_stores_as_text_are_numbers(shop, tmp_path):
    with sqlite3.connect(tmp_path / "shop.db") as connection:
        for name, df in shop.items():
            df.astype(str).to_sql(name, connection, index=False)
    pd.testing.assert_frame_equal(features(Database.read(tmp_path / "shop.db")), features(Database(shop)))
