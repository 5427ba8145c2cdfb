import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from relpfn import DataError, DataWarning, PFNClassifier, PFNRegressor, load_model
from relpfn.estimators.context_columns import rank_columns
from relpfn.estimators.contexts import split_rows
from relpfn.features.warp import Warp


def noisy(rows):
    """A label whose mean and spread both depend on the columns."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 4))
    mean, spread = 3 * x[:, 0] + np.sin(2 * x[:, 1]), np.exp(0.4 * x[:, 2])
    return x, mean + spread * rng.normal(size=rows), mean, spread


def test_means_and_quantiles_come_close_to_the_true_ones():
    x, y, mean, spread = noisy(1800)
    model, levels = PFNRegressor().fit(x[:1000], y[:1000]), [0.9, 0.1, 0.5]
    assert np.abs(model.predict(x[1000:]) - mean[1000:]).mean() < 0.35
    found = model.predict_quantiles(x[1000:], levels)
    assert np.abs(found - norm.ppf(levels, mean[1000:, None], spread[1000:, None])).mean() < 0.45
    np.testing.assert_allclose((y[1000:, None] < found).mean(0), levels, atol=0.07)


def test_the_mean_of_a_skewed_label_is_not_its_median():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(1000, 2)), rng.lognormal(size=1000)
    model = PFNRegressor().fit(x, y)
    assert model.predict(x[:200]).mean() == pytest.approx(np.exp(0.5), rel=0.12)
    assert model.predict_quantiles(x[:200], [0.5]).mean() == pytest.approx(1, rel=0.12)


def test_counts_are_never_predicted_below_zero_and_units_do_not_matter():
    x = noisy(300)[0]
    y = np.random.default_rng(1).poisson(np.exp(x[:, 0] - 1))
    model = PFNRegressor().fit(x, y)
    assert model.predict_quantiles(x, [0.001]).min() == 0
    shifted = PFNRegressor().fit(x, 1e12 + 1e6 * y).predict(x)
    np.testing.assert_allclose((shifted - 1e12) / 1e6, model.predict(x), atol=1e-3)


@pytest.mark.parametrize("sign, level", [(1, 0.1), (-1, 0.9)])
def test_a_quantile_that_falls_on_a_pile_of_labels_is_that_label(sign, level):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 3))
    is_idle = rng.random(900) < np.where(x[:, 0] > 0, 0.4, 0)
    y = sign * np.where(is_idle, 0, rng.uniform(5, 100, 900).round())
    found = PFNRegressor().fit(x[:600], y[:600]).predict_quantiles(x[600:], [level])[:, 0]
    assert (found[x[600:, 0] > 0.5] == 0).mean() > 0.95
    assert (found[x[600:, 0] < -0.5] == 0).mean() < 0.05


def test_a_constant_label_is_predicted_as_it_is():
    x = noisy(4)[0]
    np.testing.assert_allclose(PFNRegressor().fit(x, [7.5] * 4).predict_quantiles(x, [0.1, 0.9]), 7.5)


def test_local_contexts_learn_from_more_rows_than_one_context_holds():
    x = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    y = 4 * x[:, 0] + np.sin(9 * x[:, 0]) * np.cos(7 * x[:, 1])
    local, short = (PFNRegressor(context_size=256).fit(x[:rows], y[:rows]) for rows in (1024, 256))
    assert max(len(context.y) for context in local.contexts_) <= 256
    errors = [np.abs(model.predict(x[1024:]) - y[1024:]).mean() for model in (local, short)]
    assert errors[0] < 0.8 * errors[1]


@pytest.mark.parametrize(
    "y, message",
    [
        (["a", "b", "c", "d"], "use PFNClassifier"),
        ([1, 2, None, 4], "missing"),
        ([1, 2, np.inf, 4], "infinite"),
        (pd.Series(pd.date_range("2024", periods=4)), "days until"),
    ],
)
def test_a_label_that_is_no_number_is_refused(y, message):
    with pytest.raises(DataError, match=message):
        PFNRegressor().fit(noisy(4)[0], y)


def test_percentages_as_levels_and_the_other_kind_of_checkpoint_are_refused():
    x, y, *_ = noisy(20)
    model = PFNRegressor().fit(x, y)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_quantiles(x, [10, 90])
    with pytest.raises(ValueError, match="needs a number checkpoint"):
        PFNRegressor(load_model()).fit(x, y)
    with pytest.raises(ValueError, match="needs a yes_no checkpoint"):
        PFNClassifier(model.model_).fit(x, y > 0)


def test_a_column_that_gives_the_number_away_is_named():
    x, y, *_ = noisy(100)
    with pytest.warns(DataWarning, match="Column 'tax' alone"):
        PFNRegressor().fit(pd.DataFrame({"age": x[:, 0], "tax": np.exp(y / 5)}), y)


@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=40, unique=True), st.integers(0, 30))
def test_a_warp_rises_and_is_undone_also_beyond_its_labels(labels, ties):
    warp, values = Warp.fit(np.array(labels + labels[:1] * ties, float)), np.linspace(-3000, 3000, 101)
    assert (np.diff(warp.apply(values)) > 0).all()
    np.testing.assert_allclose(warp.invert(warp.apply(values)), values, atol=1e-6)


@given(st.integers(0, 1000), st.integers(2, 80))
def test_every_row_lies_in_exactly_one_region_whose_context_is_not_too_long(seed, size):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random((200, 3)) < 0.2, np.nan, rng.normal(size=(200, 3)).round(1)).astype(np.float32)
    parts = list(split_rows(rng, x[:100], rng.normal(size=100), size))
    inside = np.concatenate([region.rows_inside(x, np.arange(3)) for region, _ in parts])
    assert sorted(inside) == list(range(200)) and len(parts) > 1
    assert all(0 < len(set(rows)) == len(rows) <= size for _, rows in parts)


def test_screening_prefers_a_weak_new_column_to_many_versions_of_a_strong_one():
    rng = np.random.default_rng(0)
    strong, weak = rng.normal(size=(2, 1500))
    x = np.column_stack([strong, weak, strong[:, None] + rng.normal(size=(1500, 40)) / 2]).astype(np.float32)
    assert 1 in rank_columns(rng, x, 3 * strong + weak, limit=8)


def test_a_weak_column_is_found_behind_a_strong_one_and_odd_values_get_an_answer():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(700, 3))
    y = 10 * x[:, 0] + np.sin(2 * x[:, 1])
    both, plain = (PFNRegressor().fit(x[:400], y[:400], times=times) for times in (None, np.zeros(400)))
    errors = [np.abs(model.predict(x[400:]) - y[400:]).mean() for model in (both, plain)]
    assert errors[0] < 0.9 * errors[1]
    assert (np.abs(both.predict([[np.nan] * 3, [1e30, -1e30, np.inf]])) < 200).all()
