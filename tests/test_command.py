import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from postgres import new_database, running_server

from relpfn import DataError
from relpfn.cli import main
from relpfn.command.output import choose_output

CHURN = 'count(orders, "180 days") == 0'


@pytest.fixture
def folder(shop, tmp_path, monkeypatch):
    orders = shop["orders"]
    shop["orders"] = orders.assign(product_id=orders["customer_id"] % 20 + 500)
    shop["products"] = pd.DataFrame({"product_id": np.arange(20) + 500})
    for name, df in shop.items():
        df.to_csv(tmp_path / f"{name}.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def predict(question, *options, output="out.csv", backtest="0"):
    arguments = ["predict", ".", "--entity", "customers", "--question", question, "--output", output]
    return main([*arguments, "--backtest", backtest, *options])


def test_inspect_shows_the_tables_and_the_audit(folder, capsys):
    assert main(["inspect", ".", "--save-schema", "schema.yaml"]) == 0
    out = capsys.readouterr().out
    assert (
        "customer_id → customers" in out and "evidence" in out and "placed_at" in (folder / "schema.yaml").read_text()
    )
    assert main(["inspect", ".", "--save-schema", "schema.yaml"]) == 1


def test_yes_or_no_night_after_night_into_the_source_folder(folder, shop, capsys):
    assert predict(CHURN, "--among", 'count(orders, "1 year") > 0', backtest="1") == 0
    assert "relpfn ROC-AUC" in capsys.readouterr().out
    first = pd.read_csv("out.csv")
    assert list(first) == ["customer_id", "cutoff", "probability", "question"] and set(first["question"]) == {CHURN}
    last_order = first["customer_id"].map(shop["orders"].groupby("customer_id")["placed_at"].max())
    assert first["probability"].corr(last_order.rank(), method="spearman") < -0.6
    assert predict(CHURN, "--among", 'count(orders, "1 year") > 0') == 0
    assert "Leaving out earlier predictions: out" in capsys.readouterr().err
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), first)


def test_a_number_with_its_reasons(folder):
    assert predict('sum(orders.amount, "8 months")', "--reasons", "2", output="out.parquet") == 0
    found = pd.read_parquet("out.parquet")
    assert list(found)[2:] == ["prediction", "q10", "q50", "q90", "reason_1", "reason_2", "question"]
    assert (found["q10"] <= found["q90"]).all() and found["reason_1"].str.contains("orders").mean() > 0.5


def test_a_class_as_of_a_cutoff(folder):
    assert predict('mode(orders.channel, "180 days")', "--cutoff", "2023-01-01") == 0
    found = pd.read_csv("out.csv")
    assert set(found["prediction"]) <= {"web", "app", "store"} and set(found["cutoff"]) == {"2023-01-01"}


def test_a_ranking_into_a_sql_table_that_is_never_overwritten_unasked(folder, tmp_path_factory, capsys):
    path = tmp_path_factory.mktemp("output") / "out.db"
    name = 'next"; drop table x'
    with closing(sqlite3.connect(path)) as connection, connection:
        pd.DataFrame({"precious": [1]}).to_sql(name, connection)

    def run(*options):
        question = 'top(orders.product_id, "1 year")'
        code = predict(question, "-k", "1", "--table", name, *options, output=str(path))
        with closing(sqlite3.connect(path)) as connection:
            return code, pd.read_sql('select * from "next""; drop table x"', connection)

    for options, message in (((), "Pass --overwrite"), (("--append",), "Cannot write")):
        code, table = run(*options)
        assert code == 1 and table["precious"].tolist() == [1] and message in capsys.readouterr().err
    code, table = run("--overwrite")
    assert code == 0 and (table["item"] == table["customer_id"] % 20 + 500).mean() > 0.95


@pytest.mark.parametrize(
    "question, output, message",
    [
        ('__import__("pathlib").Path("ran").touch()', "out.csv", "Cannot read"),
        ('count(orders, "3m") == 0', "out.csv", "minutes or months"),
        ('count(order, "90 days") == 0', "out.csv", "'order' does not exist"),
        ("plan == 1", "out.csv", "measures events"),
        ('top(orders.channel, "90 days")', "out.csv", "no link"),
        ('top(orders.product_id, "90 days") > 1', "out.csv", "RelationalRanker"),
        (CHURN, "orders.csv", "holds no predictions"),
        (CHURN, "out.xlsx", ".csv or .parquet"),
        (CHURN, "out.db", "--table"),
    ],
)
def test_a_slip_is_one_line_and_changes_nothing(folder, capsys, question, output, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert predict(question, output=output) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_postgresql_table_survives_a_failed_write():
    with running_server() as server:
        engine = new_database(server)
        frame, url = pd.DataFrame({"key": [2**60 + 1], "question": ["100%; --"]}), str(engine.url)
        choose_output(url, "public.churn", overwrite=False, append=False).write(frame)
        choose_output(url, "churn", overwrite=False, append=True).write(frame)
        with pytest.raises(DataError, match="Pass --overwrite"):
            choose_output(url, "churn", overwrite=False, append=False).check()
        with pytest.raises(DataError, match="Cannot write table 'churn'"):
            choose_output(url, "churn", overwrite=True, append=False).write(frame.assign(question="\0"))
        assert pd.read_sql(sqlalchemy.text("select * from churn"), engine).equals(
            pd.concat([frame] * 2, ignore_index=True)
        )
