import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from relpfn import (
    Database,
    DataError,
    DataWarning,
    Events,
    PFNClassifier,
    RelationalClassifier,
    RelationalRegressor,
    Table,
    dfs,
    make_labels,
)

CUTOFFS = pd.date_range("2022-05-01", periods=8, freq="60D")


@pytest.fixture
def churn(shop):
    db = Database(shop)
    rows = make_labels(db, "customers", Events("orders", "60 days").count() == 0, CUTOFFS)
    return db, rows[rows["cutoff"] < CUTOFFS[-1]], rows[rows["cutoff"] == CUTOFFS[-1]]


def fit(db, rows, y="label", **options):
    options = {"classifier": PFNClassifier(max_features=12, n_contexts=1)} | options  # to be quick
    return RelationalClassifier(db, "customers", "customer_id", "cutoff", **options).fit(rows, y)


def test_it_predicts_churn_and_says_why(churn):
    db, train, test = churn
    model = fit(db, train)
    assert roc_auc_score(test["label"], model.predict_proba(test)[:, 1]) > 0.8
    assert "orders" in model.feature_importances().index[0]
    assert model.predict_proba(test[:0]).shape == (0, 2)


@pytest.mark.filterwarnings("ignore:orders.amount has changed in scale")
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
    assert dfs(model.synthesizer_.with_labels(db), rows, "customers", time="cutoff")[
        "count(earlier_labels)"
    ].tolist() == [0, 1, 1]
    assert fit(db, train.drop(columns="window_end")).synthesizer_.labels_ is None


@pytest.mark.parametrize("y", ["label", "text"])
def test_save_and_load(churn, tmp_path, y):
    db, train, test = churn
    model = fit(
        db,
        train.assign(text=np.resize(["a", "b", "c"], len(train)))[["customer_id", "cutoff", "window_end", y]][-400:],
        y,
    )
    model.save(tmp_path / "model.safetensors")
    loaded = RelationalClassifier.load(tmp_path / "model.safetensors", db)
    np.testing.assert_array_equal(loaded.predict_proba(test), model.predict_proba(test))
    np.testing.assert_array_equal(loaded.predict(test), model.predict(test))


def test_labels_made_in_hindsight_are_no_features(churn):
    db, train, test = churn
    model = fit(db, train.assign(known_at=CUTOFFS[-1]), classifier=LogisticRegression())
    assert not model.features(test).filter(like="earlier_labels").shape[1]
    assert fit(db, train, classifier=LogisticRegression()).features(test).filter(like="earlier_labels").shape[1]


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


def test_a_newer_copy_that_lacks_something_is_named(shop, churn):
    db, train, test = churn
    model = fit(db, train)
    with pytest.raises(DataError, match="'orders' has no column 'amount'"):
        model.predict(test, Database(shop | {"orders": shop["orders"].drop(columns="amount")}))
    with pytest.raises(DataError, match="'orders' was there at fit"):
        model.predict(test, Database({"customers": shop["customers"]}))


@pytest.fixture(scope="module")
def homes():
    """A price that rises with `area` and in the north, falls with `age`, and ignores `noise`."""
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.uniform(0, 10, (700, 3)), columns=["area", "age", "noise"]).assign(home=range(700))
    df["side"] = rng.choice(["north", "south", "east"], 700)
    effects = pd.DataFrame({"area": 30 * df["area"], "age": -10 * df["age"], "side": 80 * (df["side"] == "north")})
    rows = df[["home"]].assign(label=500 + effects.sum(axis=1) + rng.normal(0, 15, 700))
    return Database({"homes": Table(df, "home")}), rows[:400], rows[400:], effects[400:]


@pytest.fixture(scope="module")
def pricer(homes):
    return RelationalRegressor(homes[0], "homes").fit(homes[1])


def test_means_and_quantiles(homes, pricer):
    test = homes[2]
    low, high = pricer.predict_quantiles(test, [0.1, 0.9]).T
    assert pricer.score(test) > 0.95 and 0.68 < test["label"].between(low, high).mean() < 0.92


def test_contributions_add_up_and_find_the_true_effects(homes, pricer):
    _, _, test, effects = homes
    why = pricer.explain(test)
    assert list(why) == ["area", "side", "age", "noise"] and why.index.equals(test.index)
    np.testing.assert_allclose(why.base + why.sum(axis=1), pricer.predict(test))
    truth = (effects - effects.mean()).assign(noise=0)
    assert ((why - why.mean() - truth).abs().mean() < 8).all()
    np.testing.assert_allclose(pricer.explain(test[:1])[why.columns], why[:1], atol=0.5)
    largest = why["area"].argmax()
    assert why.reasons(1)["reason_1"].iloc[largest].startswith("area = 9.")
    assert why.plot(largest).axes[0].get_yticklabels()[0].get_text().startswith("area = 9.")
    assert [label.get_text() for label in why.plot().axes[0].get_yticklabels()] == list(why)


@pytest.mark.parametrize("classes", [["cheap", "dear"], ["cheap", "fair", "high"]])
def test_a_classifier_is_explained_and_distilled(homes, classes):
    db, train, test, effects = homes
    model = RelationalClassifier(db, "homes").fit(train[["home"]], pd.qcut(train["label"], len(classes), classes))
    assert model.explain(test, of=classes[-1])["area"].corr(effects["area"]) > 0.9
    assert model.explain(test, of="cheap")["area"].corr(effects["area"]) < -0.9
    fast = model.distil()
    assert np.abs(fast.predict_proba(test) - model.predict_proba(test)).mean() < 0.03
    assert (fast.predict(test) == model.predict(test)).mean() > 0.93 and isinstance(model.classifier_, PFNClassifier)
    assert fast.feature_importances().index[0] == "area"


def test_a_distilled_regressor_is_close_and_both_are_stored(homes, pricer, tmp_path):
    db, _, test, _ = homes
    fast, levels = pricer.distil(), [0.1, 0.5, 0.75]
    assert np.abs(fast.predict_quantiles(test, levels) - pricer.predict_quantiles(test, levels)).mean() < 5
    for model in (pricer, fast):
        model.save(tmp_path / "model.safetensors")
        loaded = RelationalRegressor.load(tmp_path / "model.safetensors", db)
        np.testing.assert_array_equal(loaded.predict_quantiles(test, levels), model.predict_quantiles(test, levels))
        np.testing.assert_array_equal(loaded.explain(test), model.explain(test))
    with pytest.raises(DataError, match="holds a RelationalRegressor"):
        RelationalClassifier.load(tmp_path / "model.safetensors", db)


def test_intervals_reach_a_pile_of_zeros_also_when_distilled_and_stored(homes, tmp_path):
    db, train, test, _ = homes
    is_sold = np.random.default_rng(0).random(len(train)) < 0.6
    fitted = RelationalRegressor(db, "homes").fit(train, train["label"].where(is_sold, 0))
    for model in (fitted, fitted.distil()):
        model.save(tmp_path / "model.safetensors")
        low = RelationalRegressor.load(tmp_path / "model.safetensors", db).predict_quantiles(test, [0.1])
        assert (low == 0).mean() > 0.95


@pytest.mark.parametrize("spell", [lambda days: days, lambda days: days.dt.strftime("%d %b %Y")])
@pytest.mark.parametrize("horizon, wait", [(None, "60D"), ("20 days", "20D")])
def test_distilling_meets_the_next_cutoff_with_facts_as_far_from_it(churn, spell, horizon, wait):
    db, train, _ = churn
    train = train.drop(columns="window_end").set_axis([0] * len(train))
    train = train.assign(due=spell(train["cutoff"] + pd.Timedelta("3D")), cutoff=spell(train["cutoff"]))
    examples = fit(db, train, horizon=horizon, columns=["due"], classifier=LogisticRegression()).examples_
    assert set(examples["cutoff"]) == {*CUTOFFS[:-1], CUTOFFS[-2] + pd.Timedelta(wait)}
    assert set(examples["due"] - examples["cutoff"]) == {pd.Timedelta("3D")}


def test_distilling_reads_nothing_from_after_the_last_label(shop, churn):
    db, train, test = churn
    later = shop["orders"]["placed_at"] >= train["window_end"].max()
    amounts = shop["orders"]["amount"].mask(later, np.random.default_rng(0).permutation(shop["orders"]["amount"]))
    changed = Database(shop | {"orders": shop["orders"].assign(amount=amounts)})
    first, second = (fit(one, train).distil().predict_proba(test) for one in (db, changed))
    np.testing.assert_array_equal(first, second)


def test_a_label_that_is_known_long_after_the_data_ends_does_not_stop_distilling(churn):
    db, train, test = churn
    fast = fit(db, train.drop(columns="window_end"), horizon="9000 days").distil()
    assert roc_auc_score(test["label"], fast.predict_proba(test)[:, 1]) > 0.8


def test_a_damaged_file_is_refused_by_name(homes, pricer, tmp_path):
    path = tmp_path / "model.safetensors"
    pricer.save(path)
    data = path.read_bytes()
    flipped = data[:-99] + bytes([data[-99] ^ 1]) + data[-98:]
    for damaged in (
        flipped,
        data[:-1],
        data.replace(b"rich", b"ricx"),
        data.replace(b'format\\": 2', b'format\\": 1'),
        b"",
    ):
        path.write_bytes(damaged)
        with pytest.raises(DataError, match="model.safetensors is damaged"):
            RelationalRegressor.load(path, homes[0])


def test_any_estimator_can_be_the_learner(churn, homes, tmp_path):
    db, train, test = churn
    model = fit(db, train, classifier=LogisticRegression(alpha=10, max_iter=500))
    assert roc_auc_score(test["label"], model.predict_proba(test)[:, 1]) > 0.8
    with pytest.raises(TypeError, match="distil"):
        model.save(tmp_path / "model.safetensors")
    db, train, test, _ = homes
    model = RelationalClassifier(db, "homes", classifier=LinearSVC()).fit(train[["home"]], train["label"] > 630)
    assert not hasattr(model, "predict_proba") and model.score(test, test["label"] > 630) > 0.8
    for regressor in (HistGradientBoostingRegressor(max_iter=30), Ridge()):
        model = RelationalRegressor(db, "homes", regressor=regressor).fit(train)
        assert model.score(test) > 0.8 and model.feature_importances().index[0] == "area"
    assert model.distil().score(test) > 0.8 and not hasattr(regressor, "coef_")


def test_the_default_learner_can_be_grid_searched(homes):
    db, train, _, _ = homes
    model, dear = RelationalClassifier(db, "homes"), train["label"] > 630
    grid = {"classifier__context_size": [4, 256], "classifier__n_contexts": [1]}
    search = GridSearchCV(model, grid, scoring="neg_log_loss", cv=2, error_score="raise").fit(train[["home"]], dear)
    best = search.best_estimator_
    assert (best.classifier_.context_size, best.classifier_.n_contexts, model.classifier) == (256, 1, None)
    assert clone(best).set_params(classifier__n_contexts=3).db is db and best.classifier.n_contexts == 1
