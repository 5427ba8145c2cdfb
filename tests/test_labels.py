import pandas as pd
import pytest

from relpfn import Database, DataError, DataWarning, Events, Table, make_labels, make_rows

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


def test_default_cutoffs_tile_the_data_up_to_its_end(shop):
    db, end = Database(shop), shop["orders"]["placed_at"].max()
    rows = make_labels(db, "customers", ACTIVE)
    assert list(rows["window_end"].unique()) == list(pd.date_range(end=end, periods=7, freq="90D"))
    assert set(make_rows(db, "customers")["cutoff"]) == {end + pd.Timedelta("1D")}
