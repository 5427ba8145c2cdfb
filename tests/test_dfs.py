from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import DAY0, Oracle, random_tables

from relpfn import Database, DataError, DataWarning, Table, dfs
from relpfn.features.flatten import locate, to_frame
from relpfn.features.plan import make_plan
from relpfn.features.synthesis import Synthesis

pytestmark = pytest.mark.filterwarnings("ignore::relpfn.DataWarning")
seeds = st.integers(0, 10**6)


def days(*numbers):
    return DAY0 + pd.to_timedelta(list(numbers), "D")


def ask(db, cutoff, keys=(1,), **options):
    rows = pd.DataFrame({"id": keys, "cutoff": days(cutoff)[0]})
    return dfs(db, rows, entity="customers", time="cutoff", **options)


def simple(customers=None, **order_columns):
    orders = Table(pd.DataFrame(order_columns), None, {"customer": "customers"}, "at")
    return Database({"customers": Table(pd.DataFrame({"id": customers or [1, 2]}), "id"), "orders": orders})


@settings(max_examples=80)
@given(seeds)
def test_paper_primitives_equal_brute_force(seed):
    tables, rng = random_tables(seed), np.random.default_rng(seed)
    entity = str(rng.choice(list(tables)))
    rows = pd.DataFrame({"id": np.append(0, rng.integers(0, 7, 11)), "cutoff": days(*rng.integers(0, 12, 12))})
    found = dfs(Database(tables, trusted=True), rows, entity, time="cutoff", primitives="paper")
    oracles = [Oracle(tables, cutoff) for cutoff in rows["cutoff"]]
    expected = pd.DataFrame(
        [o.describe(entity, o.find(entity, key, o.cutoff)) for o, key in zip(oracles, rows["id"], strict=True)]
    )
    assert set(found) == set(expected)
    for name in found:
        if found[name].dtype == "category":
            assert (
                found[name].astype(object).fillna("-").tolist() == expected[name].astype(object).fillna("-").tolist()
            ), name
        else:
            np.testing.assert_allclose(found[name], expected[name].astype(float), atol=1e-12, err_msg=name)


@given(seeds, st.sampled_from(["paper", "rich"]), st.booleans())
def test_changing_or_deleting_the_future_changes_nothing(seed, primitives, delete):
    tables, cutoff = random_tables(seed), days(6)[0]
    altered = {}
    for name, table in tables.items():
        df = table.df.copy()
        future = ~(df["at"] <= cutoff) if table.time_column else pd.Series(False, df.index)
        df.loc[future, "n"], df.loc[future, "c"] = 1e300, "0 new"
        df.loc[df["seen"] >= cutoff, "seen"] = pd.NaT if delete else days(99)[0]
        keep = ~future | (df["id"] == 0) | (df.index == 0)  # these keep every link from matching nothing
        altered[name] = replace(table, df=df[keep] if delete else df)
    rows = pd.DataFrame({"id": [0, 1, 2, 3, 0], "cutoff": days(6, 6, 5, 6, 3)})
    decided = Database(tables).schema
    before, after = (
        dfs(Database(t, decided), rows, "t0", time="cutoff", primitives=primitives) for t in (tables, altered)
    )
    pd.testing.assert_frame_equal(before, after, check_exact=True)


@given(seeds)
def test_a_row_alone_has_the_features_it_has_in_a_batch(seed):
    db = Database(random_tables(seed))
    rows = pd.DataFrame({"id": [0, 1, 0, 2, 0], "cutoff": days(9, 6, 4, 11, 7)})
    positions, cutoffs = locate(db, rows, "t0", None, "cutoff")
    synthesis = Synthesis(db, make_plan(db, "t0", cutoffs.max(), "rich", 2, ()))
    together = np.array([feature.values for feature in synthesis.features(positions, cutoffs)])
    alone = np.array([feature.values for feature in synthesis.features(positions[:1], cutoffs[:1])])
    np.testing.assert_array_equal(together[:, :1], alone)
    assert to_frame(synthesis.features(positions[:0], cutoffs[:0]), rows.index[:0]).shape == (0, len(alone))


def test_rich_primitives_equal_pandas(shop):
    rows = pd.DataFrame({"customer_id": np.arange(1, 41), "cutoff": pd.date_range("2022-06-01", periods=40, freq="9D")})
    found, orders = dfs(Database(shop), rows, "customers", time="cutoff"), shop["orders"]
    for (key, cutoff), (_, features) in zip(rows.to_numpy(), found.iterrows(), strict=True):
        past = orders[(orders["customer_id"] == key) & (orders["placed_at"] < cutoff)].sort_values(
            "placed_at", kind="stable"
        )
        recent, times = past[past["placed_at"] >= cutoff - pd.Timedelta(days=90)], past["placed_at"].drop_duplicates()
        expected = {
            "sum(orders.amount)": past["amount"].sum(min_count=1),
            "std(orders.amount)": past["amount"].std(),
            "last(orders.amount)": past.loc[past["placed_at"] == times.max(), "amount"].mean(),
            "count(orders, last 90d)": len(recent),
            "mean(orders.amount, last 90d)": recent["amount"].mean(),
            "sum(orders.amount, last 90d)": recent["amount"].sum(min_count=1),
            "distinct(orders.channel)": past["channel"].nunique(),
            "share(orders.channel=app)": (past["channel"] == "app").mean(),
            "share(orders.channel=web, last 90d)": (recent["channel"] == "web").mean(),
            "days_since_first(orders)": (cutoff - times.min()).days,
            "days_since_last(orders)": (cutoff - times.max()).days,
            "days_since_second_last(orders)": (cutoff - times.iloc[:-1].max()).days,
            "distinct_times(orders)": len(times),
            "mean_gap(orders)": times.diff().dt.days.mean(),
        }
        assert features[list(expected)].to_dict() == pytest.approx(expected, nan_ok=True)


def test_a_row_stamped_at_the_cutoff_is_not_seen():
    assert ask(simple(customer=[1, 1], at=days(4, 5)), 5)["count(orders)"].item() == 1


@pytest.mark.parametrize("spoiler", [1e300, np.inf])
def test_a_huge_value_spoils_no_other_entity_and_no_later_window(spoiler):
    db = simple(customer=[1, 2, 2, 2, 1, 1], at=days(0, 0, 98, 99, 98, 99), x=[spoiler, 0.1, 0.2, 0.3, 1.0, 2.0])
    db = Database(
        db.tables
        | {
            "orders": replace(
                db.tables["orders"],
                df=pd.concat([db.tables["orders"].df, pd.DataFrame({"customer": 9, "at": days(*range(99))})]),
            )
        }
    )
    found = ask(db, 100, keys=[1, 2])
    assert found["mean(orders.x)"][1] == pytest.approx(0.2)
    assert found["sum(orders.x, last 7d)"].tolist() == pytest.approx([3.0, 0.5])


def test_lines_take_the_time_of_their_order_and_need_no_coupon():
    lines = pd.DataFrame(
        {"order": [1, 2, None, 7], "coupon": [None, 1, 1, 1], "customer": 1, "price": [10, 20, 40, 80]}
    )
    tables = {
        "customers": Table(pd.DataFrame({"id": [1]}), "id"),
        "coupons": Table(pd.DataFrame({"id": [1], "at": days(0)}), "id", time_column="at"),
        "orders": Table(pd.DataFrame({"id": [1, 2], "at": days(1, 9)}), "id", time_column="at"),
        "lines": Table(lines, None, {"order": "orders", "coupon": "coupons", "customer": "customers"}),
    }
    with pytest.warns(DataWarning, match="2 rows of 'lines'"):
        db = Database(tables)
    assert [ask(db, cutoff)["sum(lines.price)"].item() for cutoff in (5, 10)] == [10, 30]


def test_customers_do_not_wait_for_their_last_order_or_a_campaign():
    customers = pd.DataFrame({"id": [1], "last_order": [2], "campaign": [None]})
    orders = pd.DataFrame({"id": [1, 2], "customer": 1, "at": days(1, 9), "x": [1, 2]})
    db = Database(
        {
            "campaigns": Table(pd.DataFrame({"id": [1], "at": days(0)}), "id", time_column="at"),
            "customers": Table(customers, "id", {"last_order": "orders", "campaign": "campaigns"}),
            "orders": Table(orders, "id", {"customer": "customers"}, "at"),
        }
    )
    found = ask(db, 5).iloc[0]
    assert found["count(orders)"] == 1 and "last_order.x" not in found


@pytest.mark.parametrize("shipped", [days(3, 8), days(3, 8).astype(str), days(3, 8).as_unit("s").astype(int)])
def test_a_second_date_after_the_cutoff_is_missing(shipped):
    found = ask(simple(customer=1, at=days(1, 2), shipped_at=shipped), 5).iloc[0]
    assert (found["count(orders.shipped_at)"], found["days_since_last(orders.shipped_at)"]) == (1, 2)


def test_rows_without_a_time_are_hidden_and_counted():
    with pytest.warns(DataWarning, match="1 rows of 'orders' lack at"):
        db = simple(customer=1, at=days(1, None))
    assert ask(db, 5)["count(orders)"].item() == 1


def test_the_target_reaches_no_feature_even_through_siblings():
    customers = pd.DataFrame({"id": [1, 2], "region": 1, "churned": [0, 1], "age": [30, 50]})
    db = Database(
        {"regions": Table(pd.DataFrame({"id": [1]}), "id"), "customers": Table(customers, "id", {"region": "regions"})}
    )
    found = dfs(db, customers, "customers", target="churned")
    assert found["mean(region.customers.age)"].tolist() == [40, 40]
    assert not [name for name in found if "churned" in name]


def test_one_output_row_for_each_input_row_in_order():
    rows = pd.DataFrame({"id": [2, 1, 1, 77], "cutoff": days(5, 5, 5, 5)}, index=["b", "a", "a", "c"])
    found = dfs(simple(customer=[1, None, 99], at=days(1, 1, 1), x=[3, 4, 5]), rows, "customers", time="cutoff")
    assert list(found.index) == list(rows.index)
    assert found["count(orders)"].tolist() == [0, 1, 1, 0]
    assert found["sum(orders.x)"].isna().tolist() == [True, False, False, True]


def test_ids_text_and_a_saved_index_are_no_features():
    extra = {"Unnamed: 0": range(60), "session_id": range(60), "note": [f"note {n}" for n in range(60)]}
    found = ask(simple(customer=1, at=days(*range(60)), x=1.0, **extra), 70, primitives="paper")
    assert list(found) == ["count(orders)", "mean(orders.x)", "min(orders.x)", "max(orders.x)"]


def test_a_timed_database_needs_cutoffs():
    db = simple(customer=[1], at=days(1))
    with pytest.raises(DataError, match="orders.at, the future included"):
        dfs(db, pd.DataFrame({"id": [1]}), "customers")
    with pytest.raises(DataError, match="rows.cutoff is missing in 1 rows"):
        ask(db, None)


def test_arrow_types_and_empty_columns_give_the_same_features(shop):
    rows = pd.DataFrame({"customer_id": range(1, 30), "cutoff": pd.Timestamp("2023-01-01")})
    arrow = {name: df.assign(empty=None).convert_dtypes(dtype_backend="pyarrow") for name, df in shop.items()}
    pd.testing.assert_frame_equal(*(dfs(Database(t), rows, "customers", time="cutoff") for t in (arrow, shop)))
