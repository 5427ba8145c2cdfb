import json
import stat
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relpfn import Database, DataError, DataWarning, dfs
from relpfn.data.sources.csv_file import CsvTable
from relpfn.export import write_frame

ROWS = pd.DataFrame({"customer_id": range(1, 60), "cutoff": pd.Timestamp("2023-03-01")})


def read_csv(path):
    return CsvTable(path.stem, [path]).read()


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
    "a comma after each row": lambda df: (
        df.to_csv(index=False, lineterminator="\n").replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "a comma after the header": lambda df: df.to_csv(index=False).replace("\n", ",\n", 1),
    "two files joined": lambda df: df[:50].to_csv(index=False) + df[50:].to_csv(index=False),
    "spaces and quotes": lambda df: df.to_csv(index=False, quoting=1).replace('","', '", "'),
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
        (b"id,x\n1,2\n2,3,4\n3,5\n", "3 cells on line 3"),
        (b'id,x\n1,a\n2,"b\n3,c\n4,d\n', "quote on line 3"),
        (b'id,x\n1,"a\n2,b\n3,"c"\n4,d\n', "quote on line 2"),
        (b'id,x,y\n1,a,0\n2,"b,0\n3,c,0\n4,7",0\n', "quote on line 3"),
        (b"A-1,free,2024-01-05\nA-2,paid,2024-01-06\n", "no header"),
        (b"id,fee\n1,$5\n2,\xc2\xa35\n", "t.fee mixes units"),
        (b"id,rate\n1,5%\n2,0.05\n", "t.rate mixes units"),
        ("id,x\n1,2\n".encode("utf-16-le"), "not UTF-8"),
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


def test_codes_that_look_like_numbers_keep_their_text(tmp_path):
    (tmp_path / "t.csv").write_text("a_id,b_id,version,c_id,x\n+49301,1E5,1.1,7.0,+1\n49301,2E5,1.10,,1E5\n")
    assert read_csv(tmp_path / "t.csv").iloc[0].tolist() == ["+49301", "1E5", "1.1", 7, 1]


@given(st.lists(st.text('ab ,;"\n\r', min_size=1).map("x{}x".format), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_quoted_text_comes_back_whole(tmp_path_factory, notes, separator):
    df = pd.DataFrame({"id": range(len(notes)), "note": notes, "amount": 1.5})
    df.to_csv(path := tmp_path_factory.mktemp("csv") / "t.csv", index=False, sep=separator, quoting=2)
    pd.testing.assert_frame_equal(read_csv(path), df)


def test_a_very_long_cell_and_another_encoding(tmp_path):
    (tmp_path / "t.csv").write_text(f"id,x\n1,{'é' * 1_500_000}\n2,b\n", encoding="cp1252")
    assert Database.read(tmp_path, encoding="cp1252").tables["t"].df["x"].tolist() == ["é" * 1_500_000, "b"]


def in_parts(df, folder, write):
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for number, part in enumerate((df[:100], df[100:])):
        write(part, folder / f"part-{number:05}")


def with_foreign_notes(df, path):
    table = pa.Table.from_pandas(
        df.assign(placed_at=df["placed_at"].dt.date, amount=df["amount"].map(str).map(Decimal))
    )
    notes = json.dumps(table.schema.pandas_metadata).replace('"object"', '"dbdate"', 1)
    pyarrow.parquet.write_table(table.replace_schema_metadata({"pandas": notes}), path.with_suffix(".parquet"))


STORED_AS = {
    **{ending: lambda df, p, e=ending: df.to_csv(f"{p}.csv.{e}", index=False) for ending in ("gz", "bz2", "xz", "zip")},
    "Parquet parts": lambda df, path: in_parts(df, path, lambda part, p: part.to_parquet(f"{p}.snappy.parquet")),
    "CSV parts": lambda df, path: in_parts(df, path, lambda part, p: part.to_csv(f"{p}.csv", index=False)),
    "notes for another tool": with_foreign_notes,
    "a counted index": lambda df, path: df.set_index("order_id").to_parquet(f"{path}.parquet"),
    "workbook": lambda df, path: df.to_excel(f"{path}.xlsx", index=False),
}


@pytest.mark.parametrize("form", STORED_AS)
def test_any_form_of_export_gives_the_same_table(shop, tmp_path, form):
    shop["customers"].to_csv(tmp_path / "customers.csv", index=False)
    STORED_AS[form](shop["orders"], tmp_path / "orders")
    orders = Database.read(tmp_path).tables["orders"].df
    pd.testing.assert_frame_equal(orders[shop["orders"].columns], shop["orders"], check_dtype=False, check_exact=True)


def test_partition_columns_new_columns_and_year_9999(tmp_path):
    for country, columns in (("de", {}), ("fr", {"x": [5], "until": [np.datetime64("9999-12-31", "us")]})):
        (folder := tmp_path / "t" / f"country={country}").mkdir(parents=True)
        table = pa.table({"id": [ord(country[0])]} | columns)
        pyarrow.parquet.write_table(
            table, folder / "0.parquet", use_deprecated_int96_timestamps=True, store_schema=False
        )
    for source in (tmp_path, tmp_path / "t"):
        df = Database.read(source).tables["t"].df
        assert df["country"].tolist() == ["de", "fr"] and df["x"].sum() == 5 and df["until"].isna().all()


def test_what_is_not_read_is_named_unless_tables_are_picked(shop, tmp_path, recwarn):
    (tmp_path / "backup").mkdir()
    for name, df in shop.items():
        df.to_csv(tmp_path / f"{name}.csv", index=False)
        df.to_parquet(tmp_path / "backup" / f"{name}.parquet")
    (tmp_path / "visits.avro").touch()
    shop["orders"].head().to_excel(tmp_path / "orders.xlsx")
    (tmp_path / "schema.yml").write_text("tables: {orders: {ignore: [amount]}, customers: {categorical: [plan]}}")
    assert list(Database.read(tmp_path, tables=["customers"]).tables) == ["customers"] and not recwarn
    with pytest.warns(DataWarning, match="backup, orders.xlsx, visits.avro"):
        assert list(Database.read(tmp_path).tables["orders"].ignore) == ["amount"]


def test_a_workbook_is_a_database_with_a_sheet_a_table(shop, tmp_path):
    with pd.ExcelWriter(tmp_path / "shop.xlsx") as book:
        for name, df in shop.items():
            df.to_excel(book, sheet_name=name, index=False, startrow=3, startcol=1)
            book.sheets[name]["A1"] = "Export of March"
        book.book.create_sheet("empty")
    pd.testing.assert_frame_equal(features(Database.read(tmp_path / "shop.xlsx")), features(Database(shop)))


def test_merged_cells_and_numbers_typed_as_text_in_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in (["region", "zip", "x", "y"], ["north", "01234", 1.234, "2,5"], [None, 99999, 2.345, 3]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    rows = Database.read(tmp_path / "t.xlsx").tables["t"].df.to_numpy().tolist()
    assert rows == [["north", "01234", 1.234, 2.5], ["north", "99999", 2.345, 3]]


@pytest.mark.parametrize("convert", [polars.from_pandas, lambda df: polars.from_pandas(df).lazy(), pa.table])
def test_other_libraries_frames_give_the_same_features(shop, convert):
    db = Database({name: convert(df) for name, df in shop.items()})
    pd.testing.assert_frame_equal(features(db), features(Database(shop)))


def test_one_flat_log_gets_its_entities_from_its_key(shop, tmp_path):
    shop["orders"].to_csv(path := tmp_path / "orders.csv", index=False)
    Database.read(path).save_schema(tmp_path / "saved.yaml")
    for db in (Database.read(path), Database(shop["orders"]), Database.read(path, tmp_path / "saved.yaml")):
        assert db.tables["customers"].df["customer_id"].tolist() == sorted(set(shop["orders"]["customer_id"]))
        assert db.tables["orders"].foreign_keys == {"customer_id": "customers"}
    assert list(Database({"orders": shop["orders"].drop(columns="placed_at")}).tables) == ["orders"]


def test_an_export_keeps_its_rows_and_the_permissions_of_the_file_it_replaces(tmp_path):
    df = pd.DataFrame({"key": ["a\rb", 'c"\r\nd', "e"], "p": [0.5, 0.25, 1.0]})
    (path := tmp_path / "out.csv").touch(0o640)
    write_frame(df, path)
    pd.testing.assert_frame_equal(pd.read_csv(path), df)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640 and path.read_bytes().endswith(b"0.25\ne,1.0\n")
