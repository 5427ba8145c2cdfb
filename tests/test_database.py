from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from test_sources import features

from relpfn import Database, DataError, DataWarning, Table, dfs

BIG = 2**53
ONE, TWO = UUID(int=0xABC), UUID(int=0xDEF)


def linked(parent_keys, child_keys):
    parents, children = Table(pd.DataFrame({"id": parent_keys}), "id"), pd.DataFrame({"to": child_keys})
    return Database({"p": parents, "c": Table(children, foreign_keys={"to": "p"})}).links["c"]["to"].tolist()


@pytest.mark.parametrize(
    "parent, child",
    [
        (np.array([1, 2], "int32"), [2, 1, 9]),
        ([1, 2], [2.0, 1.0, np.nan]),
        ([1, 2], pd.array([2, 1, None], "int64[pyarrow]")),
        ([1, 2], ["2", "001", None]),
        (["1", "2"], [2.0, 1.0, np.nan]),
        ([1, 2], [Decimal(2), Decimal(1), None]),
        (["a", "b"], pd.Categorical(["b", "a", None])),
        ([b"\xff", b"\xfe"], [b"\xfe", b"\xff", b"\xfd"]),
        ([ONE, TWO], [str(TWO).upper(), f"{{{ONE}}}", None]),
        ([ONE.bytes, TWO.bytes], [str(TWO), str(ONE), None]),
        ([BIG, BIG + 1], pd.array([BIG + 1, BIG, None], "Int64")),
        ([BIG, BIG + 1], pd.Series([BIG + 1, BIG, None], dtype=object)),
        (np.array([BIG, BIG + 1], "uint64"), [BIG + 1, BIG, BIG + 2]),
        (np.array([5, 2**63 + 1], "uint64"), [str(2**63 + 1), "5", str(2**63)]),
    ],
)
def test_keys_of_any_type_join_without_loss(parent, child):
    assert linked(parent, child) == [1, 0, -1]


@pytest.mark.parametrize(
    "parent, child, message",
    [
        ([1, 2, 2], [1], "p.id has duplicates, for example 2"),
        ([1, None], [1], "p.id is missing"),
        ([1, 2], ["x"], "c.to matches nothing in p.id"),
        ([BIG + 1], [float(BIG + 2), np.nan], "c.to stores keys as floats too large"),
    ],
)
def test_bad_keys_are_named(parent, child, message):
    with pytest.raises(DataError, match=message):
        linked(parent, child)


def count(times, cutoff):
    events = Table(pd.DataFrame({"to": 1, "at": times}), None, {"to": "p"}, "at")
    db = Database({"p": Table(pd.DataFrame({"id": [1]}), "id"), "c": events})
    return dfs(db, pd.DataFrame({"id": [1], "t": [cutoff]}), "p", time="t")["count(c)"].item()


STAMPS = pd.Series(pd.to_datetime(["2024-03-13", "2024-03-14", "2024-03-15"]))


@pytest.mark.parametrize(
    "times",
    [
        *(STAMPS.dt.as_unit(unit) for unit in ("s", "ms", "us", "ns")),
        STAMPS.dt.date,
        STAMPS.astype("timestamp[ms][pyarrow]"),
        STAMPS.dt.date.astype("date32[pyarrow]"),
        STAMPS.dt.as_unit("s").astype("int64"),
        STAMPS.dt.as_unit("ns").astype("int64"),
        STAMPS.dt.strftime("%Y%m%d").astype(int),
        *(STAMPS.dt.strftime(f) for f in ("%d.%m.%Y", "%m/%d/%y %I:%M %p", "%d-%b-%Y", "%B %d, %Y", "%Y/%m/%d %H:%M")),
    ],
)
def test_times_of_any_type_share_one_timeline(times):
    assert count(times, pd.Timestamp("2024-03-15")) == 2


def test_dates_are_found_after_a_long_run_of_blanks():
    df = pd.DataFrame({"note": "x", "closed": [""] * 100 + ["2024-01-31"]})
    assert Database({"t": Table(df)}).tables["t"].df["closed"].iloc[-1] == pd.Timestamp("2024-01-31")


def test_zones_are_compared_as_moments_or_refused():
    mixed = ["2024-03-15T08:00:00+09:00", "2024-03-14T20:00:00-05:00"]
    assert count(mixed, pd.Timestamp("2024-03-15 01:00", tz="Europe/Paris")) == 1
    with pytest.raises(DataError, match=r"zone \(c.at\).*without one \(rows.t\)"):
        count(mixed, pd.Timestamp("2024-03-15"))


@pytest.mark.parametrize(
    "times, message",
    [
        (["01/02/2024", "03/04/2024"], "c.at is ambiguous"),
        (["13/02/2024", "02/13/2024"], "'02/13/2024' is not one"),
        (["2024-01-01", "2024-01-02", "soon"], "'soon' is not one"),
        ([2019, 2020], "c.at must hold dates"),
    ],
)
def test_doubtful_dates_are_refused(times, message):
    with pytest.raises(DataError, match=message):
        count(times, pd.Timestamp("2025-01-01"))


def test_inference_finds_keys_links_and_times_and_leaves_frames_alone(shop):
    shop["orders"]["shipped_at"] = (shop["orders"]["placed_at"] + pd.Timedelta(days=2)).astype(str)
    shop["customers"] = shop["customers"].assign(
        birth_date=pd.Timestamp("1980-01-01"), last_login=pd.Timestamp("2024-01-01")
    )
    shop["OrderLines"] = pd.DataFrame({"OrderID": [1, 1, 2], "quantity": [1, 2, 3]})
    shop["profiles"] = pd.DataFrame({"customer_id": [1, 2], "age": [30, 40]})
    before = {name: df.copy() for name, df in shop.items()}
    found = {name: (t.primary_key, t.foreign_keys, t.time_column) for name, t in Database(shop).tables.items()}
    assert found == {
        "customers": ("customer_id", {}, None),
        "orders": ("order_id", {"customer_id": "customers"}, "placed_at"),
        "OrderLines": (None, {"OrderID": "orders"}, None),
        "profiles": (None, {"customer_id": "customers"}, None),
    }
    for name, df in shop.items():
        pd.testing.assert_frame_equal(df, before[name])


def test_a_doubtful_link_is_a_question_not_a_guess(shop, tmp_path):
    shop["orders"]["courier_id"] = 3
    with pytest.warns(DataWarning, match="Does orders.courier_id refer to 'customers' or 'orders'"):
        db = Database(shop)
    assert list(db.tables["orders"].foreign_keys) == ["customer_id"]
    db.save_schema(tmp_path / "schema.yaml")
    assert Database(shop, tmp_path / "schema.yaml").schema == db.schema


def test_duplicates_in_an_inferred_key_are_reported(shop):
    shop["customers"].loc[1, "customer_id"] = 1
    with pytest.raises(DataError, match="customers.customer_id has duplicates"):
        Database(shop)


@pytest.mark.parametrize(
    "schema, message",
    [
        ({"orders": {"time_colum": "x"}}, "'orders', time_colum"),
        ({"orders": {"time_column": "x"}}, "'orders' has no column 'x'"),
        ({"order": {}}, "describes table 'order'"),
        ({"orders": {"foreign_keys": {"customer_id": "people"}}}, "'people', which does not exist"),
    ],
)
def test_a_wrong_schema_is_named(shop, schema, message):
    with pytest.raises(DataError, match=message):
        Database(shop, schema)


def test_the_description_and_diagram_show_names_as_text(shop, tmp_path):
    db = Database(shop | {"<b>$\\x$": pd.DataFrame({"customer_id": [1, 1]})})
    assert "&lt;b&gt;" in db._repr_html_()
    assert db.describe().loc["orders", "inferred"] == "primary key, foreign keys, time column"
    db.diagram().savefig(tmp_path / "schema.png")


def test_a_key_that_others_use_beats_a_row_number_and_parent_id_is_a_self_link():
    people = pd.DataFrame({"ID": [1, 2, 3], "playerID": ["a", "b", "c"]})
    posts = pd.DataFrame({"Id": [1, 2, 3], "playerID": ["a", "a", "c"], "ParentId": [None, 1, 1], "PostTypeId": 1})
    db = Database({"people": people, "posts": posts})
    assert db.tables["posts"].foreign_keys == {"playerID": "people", "ParentId": "posts"} and not db.questions


@pytest.mark.parametrize("name", ["raw_{}", "stg_shop__{}", "acme_{}_dataset", "dbo.{}"])
def test_prefixes_and_suffixes_on_table_names_hide_no_link(name):
    tables = {
        "customers": pd.DataFrame({"id": [1, 2, 3]}),
        "orders": pd.DataFrame({"id": [1, 2, 3], "user_id": [1, 1, 3]}),
        "payments": pd.DataFrame({"id": [1, 2, 3], "order_id": [2, 2, 3]}),
    }
    db = Database({name.format(table): df for table, df in tables.items()})
    links = [dict(table.foreign_keys) for table in db.tables.values()]
    assert links == [{}, {"user_id": name.format("customers")}, {"order_id": name.format("orders")}]


@pytest.mark.parametrize("column", ["PostalCode", "RoomNo"])
def test_a_column_that_is_unique_by_chance_is_not_the_key(column):
    staff = pd.DataFrame({"EmployeeId": [1, 2, 3], column: ["A1", "B2", "C3"]})
    clients = pd.DataFrame({"CustomerId": [1, 2, 3, 4], column: ["X", "X", "Y", "A1"]})
    db = Database({"Employee": staff, "Customer": clients})
    assert db.tables["Employee"].primary_key == "EmployeeId" and not db.tables["Customer"].foreign_keys


def test_a_key_may_be_named_just_like_its_table():
    db = Database({"stores": pd.DataFrame({"store": [1, 2]}), "sales": pd.DataFrame({"store": [1, 1, 2]})})
    assert db.tables["sales"].foreign_keys == {"store": "stores"}


def test_a_link_by_email_is_found_saved_and_asked_about_if_emails_repeat(shop, tmp_path):
    expected, email = features(Database(shop)), "user{}@example.com".format
    shop["customers"]["Email"] = shop["customers"]["customer_id"].map(email)
    shop["orders"]["buyer"] = shop["orders"].pop("customer_id").map(email).str.upper()
    Database(shop).save_schema(tmp_path / "schema.yaml")
    for db in (Database(shop), Database(shop, tmp_path / "schema.yaml")):
        assert db.tables["orders"].foreign_keys == {"buyer→Email": "customers"}
        pd.testing.assert_frame_equal(features(db), expected)
    shop["customers"].loc[0, "Email"] = email(2)
    with pytest.warns(DataWarning, match="Does orders.buyer refer to 'customers'"):
        assert not Database(shop).tables["orders"].foreign_keys


def test_a_link_that_the_schema_seems_to_forget_is_asked_about(shop):
    shop["products"], shop["orders"]["product_id"] = pd.DataFrame({"product_id": [7, 8]}), 7
    with pytest.warns(DataWarning, match="Does orders.product_id refer to 'products'"):
        db = Database(shop, {"orders": {"foreign_keys": {"customer_id": "customers"}}})
    assert db.tables["orders"].foreign_keys == {"customer_id": "customers"}


def test_a_column_that_is_empty_gives_no_feature_so_it_may_hold_text_later(shop):
    shop["orders"]["coupon"] = np.nan
    assert not features(Database(shop)).filter(like="coupon").columns.size
