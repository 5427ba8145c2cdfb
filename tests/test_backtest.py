import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from relpfn import Database, DataError, Events, RelationalClassifier, RelationalRegressor, backtest, make_labels

CUTOFFS = pd.date_range("2022-05-01", periods=7, freq="60D")
ORDERS = Events("orders", "60 days").count()


def test_yes_or_no_is_fitted_only_on_closed_windows(shop, monkeypatch):
    db = Database(shop)
    labels = make_labels(db, "customers", ORDERS == 0, CUTOFFS)
    latest, original = [], RelationalClassifier.fit
    monkeypatch.setattr(
        RelationalClassifier, "fit", lambda m, rows, y: latest.append(rows["cutoff"].max()) or original(m, rows, y)
    )
    past = backtest(RelationalClassifier(db, "customers", time="cutoff", horizon="100 days"), labels, periods=2, k=50)
    assert list(past.scores.index) == list(CUTOFFS[5:7]) and latest == list(CUTOFFS[3:5])
    assert (past.scores["relpfn ROC-AUC"] > 0.7).all()
    newest, scores = past.predictions.query("period == period.max()"), past.scores.iloc[-1]
    assert scores["relpfn precision@k"] == pytest.approx(newest.nlargest(50, "relpfn")["label"].mean())
    assert scores["relpfn lift@k"] == pytest.approx(scores["relpfn precision@k"] / newest["label"].mean())
    assert [axes.get_title() for axes in past.plot().axes] == ["ROC", "Calibration"]
    with pytest.raises(DataError, match="horizon"):
        backtest(RelationalClassifier(db, "customers", time="cutoff"), labels.drop(columns="window_end"))


def test_a_number_stands_beside_the_last_periods_value(shop):
    db = Database(shop)
    labels = make_labels(db, "customers", ORDERS, CUTOFFS).sample(frac=1, random_state=0)
    past = backtest(RelationalRegressor(db, "customers", time="cutoff"), labels, periods=1)
    before = labels[labels["cutoff"] == CUTOFFS[-2]].set_index("customer_id")["label"]
    found, scores = past.predictions.set_index("customer_id"), past.scores.iloc[0]
    assert (found["baseline"][before.index] == before).all()
    assert scores["baseline MAE"] == pytest.approx((found["baseline"] - found["label"]).abs().mean())
    assert scores["relpfn RMSE"] < scores["baseline RMSE"] and scores["within the 80% interval"] > 0.7
    assert len(past.plot().axes) == 2


def test_many_classes_with_one_that_is_new_in_the_tested_period(shop):
    db = Database(shop)
    labels = make_labels(db, "customers", ORDERS, CUTOFFS)
    labels["label"] = np.array(["none", "one", "several"])[labels["label"].clip(upper=2)]
    labels.loc[len(labels) - 1, "label"] = "odd"
    model = RelationalClassifier(db, "customers", time="cutoff", classifier=LogisticRegression(alpha=20))
    past = backtest(model, labels, periods=1)
    found, scores = past.predictions, past.scores.iloc[0]
    assert found["relpfn chance"].iloc[-1] == 0 and found["relpfn chance"][found["label"] == "several"].mean() > 0.5
    assert scores["relpfn accuracy"] == (found["relpfn"] == found["label"]).mean() > 0.6
    assert scores["baseline accuracy"] > found["label"].value_counts(normalize=True).max()
    assert past.plot().axes[0].get_title().startswith("relpfn")
