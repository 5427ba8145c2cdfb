import json
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from relpfn import DataError, DataWarning, PFNClassifier, PFNRegressor
from relpfn.model.checkpoint import build, save_model

pytestmark = pytest.mark.filterwarnings("ignore::relpfn.DataWarning")


def logistic(rows, columns=4, shift=0.0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    chance = expit(2 * x[:, 1] - x[:, -1] + shift)
    return x, rng.random(rows) < chance, chance


@parametrize_with_checks([PFNClassifier(), PFNRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_it_comes_close_to_the_true_probabilities():
    x, y, chance = logistic(2000)
    found = PFNClassifier().fit(x[:1000], y[:1000]).predict_proba(x[1000:])[:, 1]
    assert log_loss(y[1000:], found) < log_loss(y[1000:], chance[1000:]) + 0.02


def test_several_classes_with_text_labels():
    x, y = load_wine(return_X_y=True, as_frame=True)
    names = y.map(dict(enumerate(["barolo", "grignolino", "barbera"])))
    assert PFNClassifier().fit(x[::2], names[::2]).score(x[1::2], names[1::2]) > 0.93


def test_rare_positives_stay_in_sampled_contexts_and_calibrated():
    x, y, chance = logistic(30_000, shift=-8.6)
    model = PFNClassifier(context_size=512).fit(x, y)
    assert y.mean() < 0.003 and sum(context.y.sum() for context in model.contexts_) >= 3 * y.sum()  # once a draw
    found = model.predict_proba(x[:3000])[:, 1]
    assert 0.4 < found.mean() / y.mean() < 2.5
    assert roc_auc_score(chance[:3000] > 0.01, found) > 0.95


def test_two_thousand_columns_are_screened():
    x, y, _ = logistic(900, 2000)
    model = PFNClassifier().fit(x[:600], y[:600])
    assert max(context.x.shape[1] for context in model.contexts_) == model.max_features
    assert roc_auc_score(y[600:], model.predict_proba(x[600:])[:, 1]) > 0.8


def test_raw_frames_whatever_their_types_at_predict():
    x, y, _ = logistic(300)
    frame = pd.DataFrame(
        {
            "signal": x[:, 1].round(3),
            "level": pd.array(np.where(x[:, 3] > 0, "high", "low"), "string[pyarrow]"),
            "flag": pd.array([True, False, None] * 100, "boolean"),
            "wild": [1e300, np.inf, *x[2:, 0]],
            "epoch": 1_700_000_000_000_000_000 + np.arange(300) * 10**6,
            "when": pd.date_range("2020-01-01", periods=300),
            "empty": None,
            "constant": 1,
            "note": [f"note {n}" for n in range(300)],
            "Unnamed: 0": range(300),
        }
    )
    model = PFNClassifier().fit(frame, y)
    assert [frame.columns[position] for position in model.encodings_] == list(frame.columns[:6])
    expected = model.predict_proba(frame)
    changed = frame.assign(
        signal=[Decimal(str(value)) for value in frame["signal"]],
        level=frame["level"].astype("category"),
        flag=frame["flag"].astype("Float64"),
        when=frame["when"].astype(str),
        constant="text",
        extra=1,
    )
    np.testing.assert_allclose(model.predict_proba(changed.iloc[:, ::-1]), expected, atol=1e-6)
    np.testing.assert_array_equal(
        model.predict_proba(frame.assign(level="new")), model.predict_proba(frame.assign(level=None))
    )
    with pytest.raises(DataError, match="no column 'level'"):
        model.predict_proba(frame.drop(columns="level"))
    with pytest.raises(DataError, match="'signal' should hold numbers"):
        model.predict_proba(frame.assign(signal="oops"))


def test_alone_or_in_a_batch_and_without_encoding_again(monkeypatch):
    x, y, _ = logistic(1500)
    model = PFNClassifier().fit(x[:200], y[:200])
    monkeypatch.setattr(model.model_, "encode", None)
    np.testing.assert_allclose(model.predict_proba(x)[1300:1301], model.predict_proba(x[1300:1301]), atol=1e-6)


def test_ten_rows_work_and_one_class_is_refused():
    x = np.arange(10.0)[:, None]
    assert PFNClassifier().fit(x, x[:, 0] > 4).predict([[0.5], [8.5]]).tolist() == [False, True]
    with pytest.raises(DataError, match="one class"):
        PFNClassifier().fit(x, np.ones(10))


@pytest.mark.parametrize(
    "leak", [lambda y: y * 5 + np.arange(len(y)) % 4, lambda y: np.where(y, "b", np.resize(["a", "c"], len(y)))]
)
def test_a_column_that_gives_the_answer_away_is_named(leak):
    x, y, _ = logistic(200)
    with pytest.warns(DataWarning, match="Column 'refund' alone"):
        PFNClassifier().fit(pd.DataFrame({"age": x[:, 1], "refund": leak(y)}), y)


def test_the_paper_backbone_and_a_model_fitted_for_a_gpu_load_on_a_cpu(tmp_path):
    save_model(build("transformer", {"width": 8, "heads": 1, "hidden": 8, "layers": 2}), tmp_path / "w.safetensors")
    x, y, _ = logistic(50)
    model = PFNClassifier(tmp_path / "w.safetensors").fit(x, y).set_params(device="cuda:7")
    (tmp_path / "w.safetensors").unlink()
    assert "_reader" not in model.__getstate__()
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(x), model.predict_proba(x), atol=1e-5)


def test_a_device_that_is_absent_is_refused():
    with pytest.raises(ValueError, match="no device 'cuda:7'"):
        PFNClassifier(device="cuda:7").fit(*logistic(20)[:2])


def test_long_contexts_score_a_row_alike_in_any_batch_and_close_to_float32():
    x, y, _ = logistic(2000)
    model = PFNClassifier(context_size=1024).fit(x[:1300], y[:1300])
    together = model.predict_proba(x[1300:])
    np.testing.assert_allclose(model.predict_proba(x[[1999, 1301]]), together[[-1, 1]], atol=1e-6)
    exact = model.set_params(precision="float32").fit(x[:1300], y[:1300]).predict_proba(x[1300:])
    assert np.abs(together - exact).mean() < 0.005


def test_a_date_is_read_as_it_was_at_fit_even_where_one_row_is_ambiguous():
    days = pd.Series(pd.date_range("2023-01-01", periods=300))
    x = pd.DataFrame({"day": days.dt.strftime("%d/%m/%Y")})
    model = PFNClassifier().fit(x, days.dt.month > 5)
    assert model.predict(pd.DataFrame({"day": ["09/02/2023", "02/09/2023"]})).tolist() == [False, True]


def test_many_classes_gain_from_being_compared_by_their_odds():
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:300], order[300:600]
    model = PFNClassifier().fit(x[train, 16:48], y[train])
    logits = model.decision_function(x[test, 16:48])
    chances = softmax(logits, axis=1)
    np.testing.assert_allclose(chances[:5], model.predict_proba(x[test[:5], 16:48]), atol=1e-6)
    model.rivalry_ = 0.0  # each class against the rest, merely normalised
    assert log_loss(y[test], chances) < log_loss(y[test], model.predict_proba(x[test, 16:48]))


def test_counts_and_amounts_are_pointed_to_the_regressor():
    x, rng = logistic(300)[0], np.random.default_rng(0)
    for y in (rng.lognormal(size=300), rng.integers(1000, size=300)):
        with pytest.raises(DataError, match="use PFNRegressor"):
            PFNClassifier().fit(x, y)
    with pytest.warns(DataWarning, match="looks like a count"):
        PFNClassifier().fit(x, rng.poisson(2.5, 300))


@pytest.mark.parametrize("estimator", [PFNClassifier, PFNRegressor])
def test_an_exported_model_is_restored_through_json_and_needs_only_the_columns_it_reads(estimator):
    x, y, _ = logistic(400, 12)
    frame = pd.DataFrame(x).add_prefix("x").assign(kind=np.resize(["a", "b"], 400))
    model = estimator(context_size=128, max_features=4).fit(frame, y, times=np.arange(400))
    header, arrays = model.export()
    restored = estimator.restore(json.loads(json.dumps(header, allow_nan=False)), arrays)
    assert {"x1", "x11"} <= set(restored.columns_read_) and len(restored.columns_read_) <= 8
    answer = "predict_proba" if estimator is PFNClassifier else "predict"
    np.testing.assert_array_equal(getattr(restored, answer)(frame[model.columns_read_]), getattr(model, answer)(frame))
    assert set(restored.feature_importances().index[:2]) == {"x1", "x11"}
