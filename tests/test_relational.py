import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from relpfn import Database, DataError, DataWarning, Events, RelationalClassifier, Table, backtest, dfs, make_labels

CUTOFFS = pd.date_range("2022-05-01", periods=8, freq="60D")


@pytest.fixture
def churn(shop):
    db = Database(shop)
    rows = make_labels(db, "customers", Events("orders", "60 days").count() == 0, CUTOFFS)
    return db, rows[rows["cutoff"] < CUTOFFS[-1]], rows[rows["cutoff"] == CUTOFFS[-1]]


def fit(db, rows, y="label", **options):
    return RelationalClassifier(db, "customers", "customer_id", "cutoff", **options).fit(rows, y)


def test_it_predicts_churn_and_says_why(churn):
    db, train, test = churn
    model = fit(db, train)
    assert roc_auc_score(test["label"], model.predict_proba(test)[:, 1]) > 0.8
    assert "orders" in model.feature_importances().index[0]
    assert model.predict_proba(test[:0]).shape == (0, 2)


def test_an_older_copy_of_the_database_fits_the_same_model(shop, churn):
    db, train, test = churn
    old = Database(shop | {"orders": shop["orders"][shop["orders"]["placed_at"] < train["cutoff"].max()]})
    later = shop["orders"]["placed_at"] >= CUTOFFS[-1]
    shop["orders"] = shop["orders"].assign(
        amount=shop["orders"]["amount"].mask(later, 1e300).astype(str),
        channel=shop["orders"]["channel"].mask(later, "0"),
    )
    np.testing.assert_array_equal(
        fit(old, train).predict_proba(test, Database(shop)), fit(db, train).predict_proba(test)
    )


def test_earlier_labels_appear_only_once_their_window_has_closed(churn):
    db, train, _ = churn
    model = fit(db, train)
    rows = pd.DataFrame({"customer_id": 1, "cutoff": CUTOFFS[1] + pd.to_timedelta([-1, 0, 1], "us")})
    assert dfs(model.synthesizer_.with_labels(db), rows, "customers", time="cutoff")["count(earlier_labels)"].tolist() == [0, 1, 1]
    assert fit(db, train.drop(columns="window_end")).synthesizer_.labels_ is None


@pytest.mark.parametrize("y", ["label", "text"])
def test_save_and_load(churn, tmp_path, y):
    db, train, test = churn
    model = fit(db, train.assign(text=np.resize(["a", "b", "c"], len(train))), y)
    model.save(tmp_path / "model.safetensors")
    loaded = RelationalClassifier.load(tmp_path / "model.safetensors", db)
    np.testing.assert_array_equal(loaded.predict_proba(test), model.predict_proba(test))
    np.testing.assert_array_equal(loaded.predict(test), model.predict(test))


def test_a_label_kept_in_the_entity_table_is_hidden():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"id": range(200), "town": rng.integers(50, size=200), "x": rng.random(200), "left": rng.random(200) < 0.5}
    )
    people["status"] = people["left"].map({True: "gone", False: "here"})
    db = Database(
        {"towns": Table(pd.DataFrame({"id": range(50)}), "id"), "people": Table(people, "id", {"town": "towns"})}
    )
    with pytest.warns(DataWarning, match="people.status is the label"):
        model = RelationalClassifier(db, "people").fit(people[["id"]], people["left"])
    assert not [name for name in model.features(people) if "left" in name or "status" in name]


def test_a_backtest_fits_only_on_closed_windows(churn, monkeypatch):
    db, train, _ = churn
    latest, original = [], RelationalClassifier.fit
    monkeypatch.setattr(
        RelationalClassifier, "fit", lambda m, rows, y: latest.append(rows["cutoff"].max()) or original(m, rows, y)
    )
    result = backtest(RelationalClassifier(db, "customers", time="cutoff", horizon="100 days"), train, periods=2)
    assert list(result.scores.index) == list(CUTOFFS[5:7]) and latest == list(CUTOFFS[3:5])
    assert (result.scores["relpfn ROC-AUC"] > 0.7).all()
    assert [axes.get_title() for axes in result.plot().axes] == ["ROC", "Calibration"]
    with pytest.raises(DataError, match="horizon"):
        backtest(RelationalClassifier(db, "customers", time="cutoff"), train.drop(columns="window_end"))


def test_a_newer_copy_that_lacks_something_is_named(shop, churn):
    db, train, test = churn
    model = fit(db, train)
    with pytest.raises(DataError, match="'orders' has no column 'amount'"):
        model.predict(test, Database(shop | {"orders": shop["orders"].drop(columns="amount")}))
    with pytest.raises(DataError, match="'orders' was there at fit"):
        model.predict(test, Database({"customers": shop["customers"]}))
