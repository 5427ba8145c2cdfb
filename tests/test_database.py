from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from relpfn import Database, DataError, DataWarning, Table, dfs

BIG = 2**53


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
    assert Database(shop, tmp_path / "schema.yaml").tables["orders"].schema == db.tables["orders"].schema


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.update(orders=t["orders"].rename(columns={"placed_at": "a"}).assign(b=t["orders"]["placed_at"])),
        lambda t: t.update(orders=t["orders"].drop(columns="placed_at").assign(year=2022)),
        lambda t: t.update(customers=t["customers"].assign(seen=pd.Timestamp("2024-01-01"))),
    ],
)
def test_a_doubtful_time_column_stops_and_asks(shop, change):
    change(shop)
    with pytest.raises(DataError, match="When did each row of"):
        Database(shop)
    answered = Database(shop, {"orders": {"time_column": None}, "customers": {"time_column": None}})
    assert answered.tables["orders"].foreign_keys == {"customer_id": "customers"}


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
