import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relpfn import Column, Database, DataError, DataWarning, Events, Table, make_labels, make_rows

CUTOFFS = pd.date_range("2022-06-01", periods=4, freq="100D")
ACTIVE = Events("orders", "90 days").count() > 0


def window(orders, key, start, days):
    return orders[
        (orders["customer_id"] == key) & orders["placed_at"].between(start, start + pd.Timedelta(days=days), "left")
    ]


def test_labels_and_population_equal_brute_force(shop):
    spends = Events("orders", "30 days", where={"channel": ["web", "app"]}).sum("amount") > 100
    rows = make_labels(Database(shop), "customers", spends | ~ACTIVE, CUTOFFS, among=ACTIVE)
    orders, expected = shop["orders"], []
    for cutoff in CUTOFFS:
        for key in shop["customers"]["customer_id"]:
            if len(window(orders, key, cutoff - pd.Timedelta(days=90), 90)):
                month = window(orders, key, cutoff, 30)
                label = (
                    month.loc[month["channel"] != "store", "amount"].sum() > 100
                    or window(orders, key, cutoff, 90).empty
                )
                expected.append((key, cutoff, cutoff + pd.Timedelta(days=90), label))
    assert list(rows.itertuples(index=False, name=None)) == expected
    pd.testing.assert_frame_equal(make_rows(Database(shop), "customers", CUTOFFS, ACTIVE), rows.iloc[:, :2])


def test_a_window_past_the_end_of_the_data_is_not_labelled(shop):
    with pytest.warns(DataWarning, match="1 cutoffs"):
        rows = make_labels(Database(shop), "customers", ACTIVE, ["2023-01-01", "2023-11-01"])
    assert set(rows["cutoff"]) == {pd.Timestamp("2023-01-01")}
    with pytest.raises(DataError, match="earlier cutoffs"):
        make_labels(Database(shop), "customers", ACTIVE, "2023-11-01")


def test_questions_reach_two_links_and_ask_which_of_several(shop):
    lines = shop["orders"][["order_id", "amount"]]
    db = Database(shop | {"lines": lines})
    by_line, by_order = (
        make_labels(db, "customers", Events(t, "60 days").mean("amount") > 30, CUTOFFS) for t in ("lines", "orders")
    )
    pd.testing.assert_frame_equal(by_line, by_order)

    gifts = Table(shop["orders"].assign(to=1), None, {"customer_id": "customers", "to": "customers"}, "placed_at")
    db = Database({"customers": shop["customers"], "gifts": gifts})
    with pytest.raises(DataError, match="via= one of 'customer_id', 'to'"):
        make_labels(db, "customers", Events("gifts", "60 days").count() > 0, CUTOFFS)
    rows = make_labels(db, "customers", Events("gifts", "60 days", via="to").count() > 0, CUTOFFS)
    assert set(rows.loc[rows["label"], "customer_id"]) == {1}


def test_slips_in_a_question_are_errors(shop):
    with pytest.raises(ValueError, match="such as '90 days'"):
        make_labels(Database(shop), "customers", Events("orders", 90).count() > 0, CUTOFFS)
    with pytest.raises(DataError, match="No row has orders.channel equal to 'Web'"):
        make_labels(Database(shop), "customers", Events("orders", "9 days", {"channel": "Web"}).count() > 0, CUTOFFS)
    with pytest.raises(TypeError, match="with & and |"):
        bool(ACTIVE)


def with_clocks(shop):
    rng, orders = np.random.default_rng(1), shop["orders"]
    at = orders["placed_at"] + pd.to_timedelta(rng.integers(80_000, size=len(orders)), "s")
    return shop | {"orders": orders.assign(placed_at=at)}


@pytest.mark.parametrize("has_clock", [False, True])
def test_default_cutoffs_are_round_and_tile_the_data_up_to_its_end(shop, has_clock):
    db = Database(with_clocks(shop) if has_clock else shop)
    next_midnight = shop["orders"]["placed_at"].max() + pd.Timedelta("1D")
    last_whole_day_ends = next_midnight - pd.Timedelta(days=int(has_clock))
    ends = make_labels(db, "customers", ACTIVE)["window_end"].unique()
    assert list(ends) == list(pd.date_range(end=last_whole_day_ends, periods=7, freq="90D"))
    assert set(make_rows(db, "customers")["cutoff"]) == set(make_rows(db, "customers", among=ACTIVE)["cutoff"])
    assert set(make_rows(db, "customers")["cutoff"]) == {next_midnight}


def test_a_short_window_has_finer_cutoffs(shop):
    db = Database(shop := with_clocks(shop))
    last, lately = shop["orders"]["placed_at"].max(), Events("orders", "12h").count()
    assert make_labels(db, "customers", lately)["window_end"].max() == last.floor("h")
    assert set(make_rows(db, "customers", among=lately > 0)["cutoff"]) == {last.ceil("h")}


def test_a_stray_date_does_not_move_the_end(shop):
    orders = shop["orders"]
    stray = orders[:1].assign(order_id=0, placed_at=pd.Timestamp("2032-01-01"))
    sound, mistyped = Database(shop), Database(shop | {"orders": pd.concat([orders, stray])})
    for make in (lambda db: make_labels(db, "customers", ACTIVE), lambda db: make_rows(db, "customers", among=ACTIVE)):
        pd.testing.assert_frame_equal(make(mistyped), make(sound))


def test_months_follow_the_calendar(shop):
    rows = make_labels(Database(shop), "customers", 'count(orders, "1 month")', ["2023-01-31", "2023-03-01"])
    orders = shop["orders"]["placed_at"]
    assert rows.groupby("window_end")["label"].sum().to_dict() == {
        pd.Timestamp("2023-02-28"): orders.between("2023-01-31", "2023-02-27").sum(),
        pd.Timestamp("2023-04-01"): orders.between("2023-03-01", "2023-03-31").sum(),
    }


def test_an_undated_entity_joins_with_its_first_event_or_as_the_data_ends(shop):
    db, first = Database(shop), shop["orders"].groupby("customer_id")["placed_at"].min()
    assert set(make_rows(db, "customers", "2022-01-20")["customer_id"]) == set(first.index[first < "2022-01-20"])
    db = Database(shop | {"orders": shop["orders"].query("customer_id != 5")})
    assert 5 not in set(make_labels(db, "customers", ACTIVE)["customer_id"])
    assert len(make_rows(db, "customers")) == 150


def test_a_day_without_a_clock_is_in_neither_window_of_a_cutoff_within_it(shop):
    db, days, count = Database(shop), shop["orders"]["placed_at"], Events("orders", "2 days").count()
    rows = make_labels(db, "customers", count, "2023-01-10 12:00")
    assert rows["label"].sum() == days.between("2023-01-11", "2023-01-12").sum()
    assert set(rows["window_end"]) == {pd.Timestamp("2023-01-13")}
    seen = shop["orders"]["customer_id"][days.between("2023-01-08", "2023-01-09")]
    assert set(make_rows(db, "customers", "2023-01-10 12:00", count > 0)["customer_id"]) == set(seen)
    with pytest.raises(DataError, match="no clock"):
        make_labels(db, "customers", Events("orders", "6h").count())


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Tokyo"])
def test_a_label_holds_no_local_day_that_began_before_its_cutoff(shop, zone):
    days, cutoff = shop["orders"]["placed_at"].dt.tz_localize(zone), pd.Timestamp("2023-01-10", tz="UTC")
    db = Database(shop | {"orders": shop["orders"].assign(placed_at=days)})
    rows = make_labels(db, "customers", Events("orders", "3 days").count(), cutoff)
    counted = days[days.between(cutoff, cutoff + pd.Timedelta("3D"), "left")]
    assert rows["label"].sum() == len(counted) and rows["window_end"][0] >= counted.max() + pd.Timedelta("1D")


def test_a_later_date_is_missing_until_it_has_passed(shop):
    orders = shop["orders"].assign(paid_at=lambda df: df["placed_at"] + pd.Timedelta("20D"))
    db = Database(shop | {"orders": orders}, {"orders": {"time_column": "placed_at", "later": ["paid_at"]}})
    unpaid = Events("orders", "90 days", where={"paid_at": None}).count()
    waiting = orders["placed_at"].between("2022-12-12", "2022-12-31")
    assert set(make_rows(db, "customers", "2023-01-01", unpaid > 0)["customer_id"]) == set(
        orders["customer_id"][waiting]
    )
    assert make_labels(db, "customers", unpaid, "2022-10-03")["label"].sum() == waiting.sum()


def test_an_overwritten_column_picks_no_past_rows_and_makes_no_features(shop):
    last = shop["customers"]["customer_id"].map(shop["orders"].groupby("customer_id")["placed_at"].max())
    shop["customers"]["status"] = np.where(last > "2023-08-01", "here", "gone")
    db = Database(shop)
    for among in ({"status": "here"}, Events("orders", "90 days", 'customers.status == "here"').count() > 0):
        with pytest.raises(DataError, match="customers.status.*fixed"):
            make_labels(db, "customers", ACTIVE, among=among)
    assert len(make_rows(db, "customers", among={"status": "here"})) == (last > "2023-08-01").sum()
    with pytest.warns(DataWarning, match="customers.status"):
        rows = make_labels(db, "customers", ACTIVE & (Column("status") == "here"))
    assert set(rows["known_at"]) == {rows["window_end"].max()}
    stated = Database(shop, {"customers": {"fixed": ["status"]}})
    assert len(make_labels(stated, "customers", ACTIVE, among={"status": "here"}))


@pytest.fixture(scope="module")
def chain():
    """Lines are three links from their region. The second value is all of it joined."""
    rng, start = np.random.default_rng(0), pd.Timestamp("2024-01-01")
    regions = pd.DataFrame({"region": range(12), "size": rng.integers(3, size=12)})
    stores = pd.DataFrame({"store": range(20), "region": rng.integers(12, size=20)})
    products = pd.DataFrame({"product": range(9), "price": rng.integers(1, 9, 9), "kind": list("abc") * 3})
    at = start + pd.to_timedelta(rng.permutation(90 * 24)[:150], "h")
    sales = pd.DataFrame({"sale": range(150), "store": rng.integers(20, size=150), "at": at})
    lines = pd.DataFrame({"sale": rng.integers(150, size=400), "product": rng.integers(9, size=400)})
    lines["units sold"] = np.where(rng.random(400) < 0.1, np.nan, rng.integers(-1, 6, 400))
    tables = {
        "regions": Table(regions, "region"),
        "stores": Table(stores, "store", {"region": "regions"}),
        "products": Table(products, "product"),
        "sales": Table(sales, "sale", {"store": "stores"}, "at"),
        "lines": Table(lines, None, {"sale": "sales", "product": "products"}),
    }
    joined = lines.merge(sales).merge(stores).merge(products).sort_values("at", kind="stable")
    return Database(tables, trusted=True), joined.assign(
        units=joined["units sold"], value=lambda df: df["units"] * df["price"]
    )


STATISTICS = {"sum": "sum", "mean": "mean", "min": "min", "max": "max", "distinct": "nunique"}
SUBJECTS = {"units sold": "units", "products.price": "price", "`units sold` * product.price": "value"}
FILTERS = [
    (None, "sale >= 0"),
    ({"products.kind": ("a", "b"), "units sold": slice(1, 4)}, "kind in ['a', 'b'] and 1 <= units < 4"),
    ({"units sold": pd.Interval(0, 3)}, "0 < units <= 3"),
    ('sale.at >= "2024-02-10" or missing(`units sold`)', "at >= '2024-02-10' or units != units"),
    (Column("units sold") * 2 != Column("products.price"), "units * 2 != price"),
]


@pytest.mark.filterwarnings("ignore:.*has no value")
@given(st.sampled_from(list(STATISTICS)), st.sampled_from(list(SUBJECTS)), st.sampled_from(FILTERS), st.integers(3, 40))
def test_measures_equal_a_join_and_a_group_by(chain, statistic, subject, filters, days):
    (db, joined), (where, query), cutoff = chain, filters, pd.Timestamp("2024-02-05")
    question = getattr(Events("lines", f"{days} days", where), statistic)(subject)
    window = joined[joined["at"].between(cutoff, cutoff + pd.Timedelta(days=days), "left")].query(query)
    expected = window.groupby("region")[SUBJECTS[subject]].agg(STATISTICS[statistic])
    expected = expected.reindex(range(12), fill_value=0) if statistic in ("sum", "distinct") else expected.dropna()
    for form in (question, str(question)):
        found = make_labels(db, "regions", form, cutoff).set_index("region")["label"]
        assert found.to_dict() == pytest.approx(expected.to_dict())


def test_modes_ratios_and_attributes(chain):
    db, joined = chain
    window = joined[joined["at"].between("2024-02-05", "2024-02-12", "left")]
    week, large = Events("lines", "1 week"), db.tables["regions"].df.query("size > 0")["region"]
    with pytest.warns(DataWarning, match=f"no value in {12 - window['region'].nunique()} of 12 rows"):
        modes = make_labels(db, "regions", week.mode("products.kind"), "2024-02-05")
    expected = window.groupby("region")["kind"].agg(lambda kinds: max(kinds, key=list(kinds).count))
    assert modes.set_index("region")["label"].to_dict() == expected.to_dict()
    ratios = make_labels(db, "regions", week.sum("product.price") / week.count() > 4, "2024-02-05", among="size > 0")
    means = window.groupby("region")["price"].mean().reindex(large)
    assert ratios.set_index("region")["label"].to_dict() == (means > 4).to_dict()
