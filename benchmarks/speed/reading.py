"""`Database.read`, with all its checks and inference, beside the plain readers on the same rows."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv

from benchmarks.speed.timing import comparison, seconds
from relpfn import Database


def compare_reading(rows: int = 2_000_000) -> Iterator[dict[str, Any]]:
    tables = _shop(rows)
    with tempfile.TemporaryDirectory() as name:
        folder, file = Path(name, "shop"), Path(name, "shop.sqlite")
        folder.mkdir()
        with closing(sqlite3.connect(file)) as connection:
            for table, df in tables.items():
                df.to_csv(folder / f"{table}.csv", index=False)
                df.to_sql(table, connection, index=False)

            ours = seconds(lambda: Database.read(folder), 3)
            theirs = seconds(lambda: [pyarrow.csv.read_csv(path).to_pandas() for path in folder.iterdir()], 3)
            yield comparison("read CSV", f"{rows:,} orders", ours, "pyarrow", theirs, "the peer checks nothing")

            ours = seconds(lambda: Database.read(file), 1)
            theirs = seconds(lambda: [pd.read_sql(f"select * from {table}", connection) for table in tables], 1)
            yield comparison("read SQLite", f"{rows:,} orders", ours, "pandas.read_sql", theirs, "its dates stay text")


def _shop(rows: int) -> dict[str, pd.DataFrame]:
    rng, size = np.random.default_rng(0), rows // 20
    orders = {
        "order_id": np.arange(rows),
        "customer_id": rng.integers(0, size, rows),
        "placed_at": np.datetime64("2022-01-01", "s") + np.sort(rng.integers(0, 730 * 86_400, rows)),
        "amount": rng.lognormal(3, 1, rows).round(2),
        "quantity": rng.integers(1, 9, rows),
        "channel": rng.choice(["web", "app", "store"], rows),
    }
    customers = {"customer_id": np.arange(size), "plan": rng.choice(["free", "paid"], size)}
    return {"customers": pd.DataFrame(customers), "orders": pd.DataFrame(orders)}
