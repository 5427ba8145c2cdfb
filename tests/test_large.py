"""A database that stays in its store gives what it gives in memory."""

from uuid import UUID

import duckdb
import joblib
import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from postgres import execute, new_database, running_server

import relpfn
from relpfn import Database, DataError, Events, FeatureSynthesizer, dfs, make_labels, make_rows
from relpfn.data.large import batches, first_look, sample
from relpfn.data.large.database import LargeDatabase
from relpfn.data.large.rows import StoredRows
from relpfn.data.sources.parquet import ParquetTable

pytestmark = pytest.mark.filterwarnings("ignore::relpfn.DataWarning")
START = pd.Timestamp("2022-01-01")
ORDERS = Events("orders", "60 days")


def make_shop():
    """Paths of every shape: undated customers in regions, orders at shops with ties in time, and lines of products."""
    rng, size = np.random.default_rng(0), 120
    who = np.repeat(np.arange(size), rng.poisson(rng.gamma(3, 4, size)))
    joined, life = rng.uniform(0, 300, size), rng.uniform(100, 900, size)
    day = joined[who] + rng.random(len(who)) * life[who]
    orders = pd.DataFrame({"customer_id": who, "placed_at": START + pd.to_timedelta(day // 4 * 4 + 0.5, "D")})[
        day < 600
    ]
    orders = orders.sort_values("placed_at", kind="stable", ignore_index=True).reset_index(names="order_id")
    orders["shop_id"], orders["amount"] = rng.integers(0, 12, len(orders)), rng.gamma(2, 30, len(orders)).round(2)
    orders["channel"] = rng.choice(["web", "app", "store", "fax"], len(orders), p=[0.5, 0.3, 0.19, 0.01])
    lines = pd.DataFrame({"order_id": np.repeat(orders["order_id"], rng.integers(1, 3, len(orders))).to_numpy()})
    lines["product_id"], lines["quantity"] = rng.integers(0, 30, len(lines)), rng.integers(1, 9, len(lines))
    return {
        "customers": pd.DataFrame({"customer_id": rng.permutation(size), "shop_id": rng.integers(0, 12, size)}),
        "shops": pd.DataFrame({"shop_id": range(12), "area": rng.random(12)}),
        "products": pd.DataFrame({"product_id": range(30), "price": rng.random(30)}),
        "orders": orders,
        "lines": lines,
    }


@pytest.fixture(scope="module")
def tables():
    return make_shop()


@pytest.fixture(scope="module")
def memory(tables):
    return Database(tables)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """Orders and lines are large, work takes several batches, and nothing may fetch a whole database."""
    monkeypatch.setenv("RELPFN_MAX_CELLS", "1000")
    monkeypatch.setattr(batches, "BATCH_CELLS", 6000)
    monkeypatch.setattr(batches, "GROUPS", 7)
    monkeypatch.setattr(sample, "NEWEST_ROWS", 400)
    monkeypatch.setattr(first_look, "ROWS", 200)
    monkeypatch.setattr(StoredRows, "whole", lambda rows: pytest.fail(f"all of {rows.name} was fetched"))


def parquet(tables, folder):
    for name, df in tables.items():
        df.to_parquet(folder / f"{name}.parquet", row_group_size=200)
    return folder


@pytest.fixture(scope="module")
def server():
    with running_server() as folder:
        yield folder


def store(kind, tables, folder, request):
    if kind == "parquet":
        return parquet(tables, folder)
    if kind == "duckdb":
        with duckdb.connect(folder / "shop.duckdb") as connection:
            for name, df in tables.items():
                connection.from_df(df).create(name)
        return folder / "shop.duckdb"
    if kind == "sqlite":
        engine = sqlalchemy.create_engine(f"sqlite:///{folder}/shop.db")
    else:
        engine = new_database(request.getfixturevalue("server"))
    for name, df in tables.items():
        df.to_sql(name, engine, index=False)
    if kind == "postgres":
        execute(engine, "alter table orders add primary key (order_id); create index on orders (customer_id)")
    return engine.url


def some_rows(size=120):
    """In no order, with repeats and an unknown customer."""
    rng = np.random.default_rng(1)
    cutoffs = START + pd.to_timedelta(rng.integers(200, 590, size), "D")
    return pd.DataFrame(
        {"customer_id": [999, *rng.integers(0, 120, size - 1)], "cutoff": cutoffs}, rng.permutation(size)
    )


@pytest.mark.parametrize("kind", ["parquet", "duckdb", "sqlite", "postgres"])
def test_labels_and_features_are_those_in_memory(kind, tables, memory, tmp_path, request):
    db = Database.read(store(kind, tables, tmp_path, request))
    assert isinstance(db, LargeDatabase) and db.describe()["rows"].to_dict() == memory.describe()["rows"].to_dict()
    question = Events("lines", "60 days", where={"product_id.price": tables["products"]["price"][3]}).sum("quantity")
    ask = {"entity": "customers", "question": question, "among": ORDERS.count() > 0}
    pd.testing.assert_frame_equal(make_labels(db, **ask), make_labels(memory, **ask))
    expected = dfs(memory, some_rows(), "customers", time="cutoff")
    assert {"count(shop_id.customers)", "mean(shop_id.orders.amount)", "last(orders.channel)"} <= set(expected)
    pd.testing.assert_frame_equal(dfs(db, some_rows(), "customers", time="cutoff"), expected, check_like=True)


def test_a_sample_holds_whole_histories_and_the_end_is_the_true_one(tables, memory, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_CELLS", 5000)
    in_sample = Database.read(parquet(tables, tmp_path)).sample.keys_of("customers")
    unsampled = memory.keys_of("customers").difference(in_sample)[0]
    stray = tables["orders"].tail(1).assign(order_id=-1, placed_at=pd.Timestamp("2031-01-01 12:00"))
    last = (
        tables["orders"].tail(1).assign(order_id=-2, customer_id=unsampled, placed_at=START + pd.Timedelta(days=598.3))
    )
    orders = pd.concat([tables["orders"], stray, last])
    db = Database.read(parquet(tables | {"orders": orders}, tmp_path))
    sampled = db.sample.tables["orders"].df["customer_id"].value_counts()
    assert 10 < len(sampled) < 80 and sampled.to_dict() == orders["customer_id"].value_counts()[sampled.index].to_dict()
    assert db.end_of("orders") == Database(tables | {"orders": orders}).end_of("orders")
    assert {n: t.foreign_keys for n, t in db.tables.items()} == {n: t.foreign_keys for n, t in memory.tables.items()}
    monkeypatch.undo()
    assert len(db.tables["orders"].df) == len(db.times["orders"]) == len(orders)


def test_the_audit_finds_an_overwritten_column_in_a_sample(tables, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_CELLS", 9000)
    spent = tables["orders"].groupby("customer_id")["amount"].sum()
    customers = tables["customers"].assign(x=lambda df: df["customer_id"].map(spent))
    db = Database.read(parquet(tables | {"customers": customers}, tmp_path))
    assert len(db.sample.tables["customers"].df) < len(customers) and list(db.left_out("customers")) == ["x"]
    assert not dfs(db, some_rows(), "customers", time="cutoff", depth=1).filter(regex=r"^x$").columns.size
    db.diagram()


def test_other_entities_further_keys_and_a_frozen_copy(tables, memory, tmp_path):
    db, moment = Database.read(parquet(tables, tmp_path)), START + pd.Timedelta(days=400)
    pairs = some_rows().assign(product_id=np.arange(120) % 31, channel="web")
    orders = tables["orders"][::9].rename(columns={"placed_at": "cutoff"})[["order_id", "cutoff"]]
    for rows, settings, copies in [
        (pairs, {"entity": "customers", "links": {"product_id": "products"}, "columns": ["channel"]}, (db, memory)),
        (orders, {"entity": "orders"}, (db, memory)),
        (some_rows(), {"entity": "customers", "depth": 1}, (db.until(moment), memory.until(moment))),
    ]:
        ours, expected = (FeatureSynthesizer(copy, time="cutoff", **settings).fit(rows) for copy in copies)
        ours.states_ = expected.states_ = {}  # the frozen copy is stale on purpose
        pd.testing.assert_frame_equal(ours.transform(rows), expected.transform(rows), check_like=True)


def test_a_flat_log_with_text_keys(tables, tmp_path):
    log = tables["orders"].drop(columns="shop_id").assign(customer_id=lambda df: "c" + df["customer_id"].astype(str))
    db, memory = Database.read(parquet({"orders": log}, tmp_path)), Database({"orders": log})
    rows = make_rows(memory, "customers")
    pd.testing.assert_frame_equal(make_rows(db, "customers"), rows)
    pd.testing.assert_frame_equal(*(dfs(copy, rows, "customers", time="cutoff") for copy in (db, memory)))


@pytest.mark.parametrize("stored", ["uuid", "text", "capitals", "padded"])
def test_a_server_finds_keys_however_they_are_stored(stored, tables, tmp_path, request):
    def guid(number):
        return str(UUID(int=0xABC000 + number))

    spell = {"uuid": guid, "text": "o'brien %{}".format, "capitals": guid, "padded": int}[stored]
    respell = {"capitals": lambda number: guid(number).upper(), "padded": "{:05}".format}.get(stored, spell)
    orders = tables["orders"].drop(columns="shop_id").assign(placed_at=lambda df: df["placed_at"].dt.tz_localize("UTC"))
    two = {
        "customers": tables["customers"]["customer_id"].map(spell).to_frame(),
        "orders": orders.assign(customer_id=orders["customer_id"].map(respell)),
    }
    url = store("postgres", two, tmp_path, request)
    if stored == "uuid":
        engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool)
        execute(engine, "alter table orders alter customer_id type uuid using customer_id::uuid")
    labels = make_labels(Database.read(url), "customers", ORDERS.sum("amount"))
    pd.testing.assert_frame_equal(labels, make_labels(Database(two), "customers", ORDERS.sum("amount")))
    assert labels["label"].sum() > 0


@pytest.mark.parametrize("order, scans", [("placed_at", 1), ("customer_id", 0)])
def test_many_batches_share_one_scan_and_read_only_their_columns(tables, tmp_path, monkeypatch, order, scans):
    monkeypatch.setattr(batches, "BATCH_CELLS", 300)
    orders = tables["orders"].drop(columns="shop_id").assign(note=lambda df: "n" + df.index.astype(str))
    db = Database.read(
        parquet({"customers": tables["customers"][["customer_id"]], "orders": orders.sort_values(order)}, tmp_path)
    )
    asked, scan = [], ParquetTable.scan
    monkeypatch.setattr(ParquetTable, "scan", lambda *call: asked.append(call[1:]) or scan(*call))
    dfs(db, make_labels(db, "customers", ORDERS.count() == 0), "customers", time="cutoff")
    assert sum(hint is None for _, hint in asked) == scans and (len(asked) == 1 if scans else len(asked) > 10)
    assert not {"note", "order_id"} & {column for columns, _ in asked for column in columns}


def test_a_batch_that_reaches_too_far_is_halved_and_then_refused(tables, memory, tmp_path, monkeypatch):
    db, rows = Database.read(parquet(tables, tmp_path)), some_rows(30)
    monkeypatch.setattr(batches, "BATCH_CELLS", 10**9)
    monkeypatch.setattr(batches, "MAX_ROWS", 700)
    pd.testing.assert_frame_equal(
        *(dfs(copy, rows, "customers", time="cutoff") for copy in (db, memory)), check_like=True
    )
    monkeypatch.setattr(batches, "MAX_ROWS", 60)
    with pytest.raises(DataError, match="customers.shop_id.*orders.shop_id"):
        dfs(db, rows, "customers", time="cutoff")


def test_predictions_are_the_same_in_memory_in_batches_and_on_a_dask_cluster(tables, tmp_path):
    distributed = pytest.importorskip("distributed")
    two = {"customers": tables["customers"][["customer_id"]], "orders": tables["orders"].drop(columns="shop_id")}
    db, memory = Database.read(parquet(two, tmp_path)), Database(two)

    def predict(copy):
        labels = make_labels(copy, "customers", ORDERS.count() == 0, among=ORDERS.count() > 0).tail(150)
        model = relpfn.RelationalClassifier(copy, "customers", time="cutoff").fit(labels)
        return model, model.predict_proba(some_rows())

    (fitted, expected), (_, in_batches) = predict(memory), predict(db)
    np.testing.assert_allclose(in_batches, expected, atol=1e-6)
    np.testing.assert_allclose(fitted.predict_proba(some_rows(), db=db), expected, atol=1e-6)
    cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        np.testing.assert_allclose(predict(db)[1], expected, atol=1e-6)
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] >= 3
