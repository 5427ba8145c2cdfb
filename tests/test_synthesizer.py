import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import DAY0, random_tables
from shops import DAY, START, TODAY, adding, history, members
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from relpfn import Database, DataError, DataWarning, FeatureSynthesizer, Table
from relpfn.features import earlier_labels, screening
from relpfn.features.history import History

pytestmark = pytest.mark.filterwarnings("ignore::relpfn.DataWarning")
CLUB, RNG = members(size=300), np.random.default_rng(0)
VISITS = CLUB["visitas"].assign(promo=RNG.random(len(CLUB["visitas"])) < 0.3)
LINES = pd.concat([VISITS[["visita_id"]]] * 2, ignore_index=True)
LINES = LINES.assign(item_id=RNG.integers(0, 6, len(LINES)), q=RNG.integers(1, 9, len(LINES)))
ITEMS = pd.DataFrame({"item_id": range(6), "group": list("aabbbc"), "price": np.arange(6) * 1.5})
TABLES = CLUB | {"visitas": VISITS, "lines": LINES, "items": ITEMS}
DB = Database(TABLES)
ROWS = pd.DataFrame({"socio_id": np.arange(60), "cutoff": START + 530 * DAY + pd.to_timedelta(np.arange(60), "D")})
ROWS = ROWS[CLUB["socios"]["t0"].head(60) < ROWS["cutoff"]]
PAIRS = ROWS.assign(item_id=ROWS.index % 6, promo=ROWS.index % 2, day=ROWS["cutoff"] + 3 * DAY)


def synthesizer(db=DB, **options):
    return FeatureSynthesizer(db, "socios", time="cutoff", **options)


def stored(fitted, db=DB):
    header, arrays = fitted.export()
    return FeatureSynthesizer.restore(db, json.loads(json.dumps(header)), arrays)


def test_pairs_and_facts_equal_pandas():
    fitted = synthesizer(links={"item_id": "items"}, columns=["promo", "day"]).fit(PAIRS)
    found, bought = stored(fitted).transform(PAIRS), LINES.merge(VISITS).merge(ITEMS)
    for row in PAIRS.itertuples():
        visits = VISITS[(VISITS["socio_id"] == row.socio_id) & (VISITS["t"] < row.cutoff)]
        own = bought[bought["visita_id"].isin(visits["visita_id"])]
        joint, path = own[own["item_id"] == row.item_id], "lines[visita_id.socio_id][same item_id"
        expected = {
            "item_id.price": 1.5 * row.item_id,
            "count(item_id.lines)": ((bought["item_id"] == row.item_id) & (bought["t"] < row.cutoff)).sum(),
            f"count({path}])": len(joint),
            f"count({path}], last 90d)": (joint["t"] >= row.cutoff - 90 * DAY).sum(),
            f"share({path}])": len(joint) / len(own),
            f"sum({path}].q)": joint["q"].sum(min_count=1),
            f"days_since_first({path}])": (row.cutoff - joint["t"].min()) / DAY,
            f"days_since_last({path}])": (row.cutoff - joint["t"].max()) / DAY,
            f"count({path}.group])": (own["group"] == ITEMS["group"][row.item_id]).sum(),
            "promo": row.promo,
            "mean(visitas[same promo].v)": visits.loc[visits["promo"] == bool(row.promo), "v"].mean(),
            "days_until(day)": 3,
            "weekday(day)": row.day.day_of_week,
            "count(visitas[same weekday as day])": (visits["t"].dt.day_of_week == row.day.day_of_week).sum(),
        }
        assert found.loc[row.Index, list(expected)].to_dict() == pytest.approx(expected, nan_ok=True)
    assert list(fitted.get_feature_names_out()) == list(found)


def test_the_papers_primitives_follow_a_link_and_add_no_joint_history():
    db = Database(TABLES, trusted=True)
    found = synthesizer(db, primitives="paper", links={"item_id": "items"}).fit_transform(PAIRS)
    alone = FeatureSynthesizer(db, "items", time="cutoff", primitives="paper").fit_transform(PAIRS)
    pd.testing.assert_frame_equal(found.filter(regex=r"(^|\()item_id").set_axis(alone.columns, axis=1), alone)
    assert not found.filter(like="same").size


def test_other_columns_of_the_rows_are_named_once_and_the_label_is_no_fact():
    labelled = PAIRS.assign(label=1, window_end=TODAY)
    with pytest.warns(DataWarning, match="columns of rows: item_id, day. ") as caught:
        synthesizer(columns="promo").fit(labelled, "label").transform(labelled)
    assert len(caught) == 1
    with pytest.raises(DataError, match="rows.promo belongs to the label"):
        synthesizer(columns=["promo"]).fit(PAIRS, "promo")


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_kept_features_are_the_same_features(seed):
    rng, db = np.random.default_rng(seed), Database(random_tables(seed))
    last = list(db.tables)[-1]
    rows = pd.DataFrame({"id": [0, 1, 2, 3], "to": [1, 0, 2, 2], "c": list("abab"), "cutoff": DAY0 + 8 * DAY})
    fitted = FeatureSynthesizer(db, "t0", time="cutoff", links={"to": last}, columns=["c"]).fit(rows)
    everything = fitted.transform(rows)
    for _ in range(10):
        names = sorted(set(rng.choice(everything.columns, 2)), key=list(everything).index)
        pd.testing.assert_frame_equal(fitted.keep(names).transform(rows), everything[names])


def test_what_is_not_kept_is_not_computed(monkeypatch):
    fitted, scans, scan = synthesizer().fit(ROWS), [], History.numbers
    monkeypatch.setattr(History, "numbers", lambda *arguments: scans.append(1) or scan(*arguments))
    fitted.keep(["kind", "mean(visitas.v)"]).transform(ROWS, Database(TABLES | {"lines": LINES.drop(columns="q")}))
    assert len(scans) == 1


def test_it_is_a_step_of_a_pipeline():
    y = np.where(CLUB["socios"]["kind"][ROWS.index], "long", "short")
    numbers = make_column_transformer((SimpleImputer(), make_column_selector("^count")))
    pipeline = clone(make_pipeline(synthesizer(), numbers, LogisticRegression(max_iter=1000))).fit(ROWS, y)
    assert pipeline.score(ROWS, y) > 0.65 and "kind" not in pipeline[0].get_feature_names_out()


def test_a_number_hides_only_the_column_that_it_is():
    y = pd.Series(RNG.normal(size=300))
    db = Database(adding(TABLES, "socios", same=np.exp(y), other=RNG.normal(size=300)))
    names = synthesizer(db).fit(ROWS, y[ROWS.index]).get_feature_names_out()
    assert "other" in names and "same" not in names


def test_earlier_numbers_are_features_once_known_and_a_model_keeps_few_of_them(monkeypatch):
    rows = pd.DataFrame({"socio_id": ROWS["socio_id"].iloc[0], "cutoff": TODAY - pd.to_timedelta([25, 15, 10], "D")})
    fitted = synthesizer(horizon="10 days").fit(rows, [2.5, 7, 9])
    assert stored(fitted).transform(rows)["sum(earlier_labels.label)"].fillna(0).tolist() == [0, 2.5, 2.5]
    monkeypatch.setattr(earlier_labels, "MOST", 2)
    with pytest.warns(DataWarning, match="Earlier labels are no features"):
        assert not synthesizer(horizon="10 days").fit(rows, [2.5, 7, 9]).export()[1]


def changed(visits):
    return Database(
        TABLES | {"visitas": visits, "lines": LINES[LINES["visita_id"].isin(visits["visita_id"])]}, DB.schema
    )


@pytest.mark.parametrize(
    "visits, message",
    [
        (VISITS[VISITS["t"] < TODAY - 60 * DAY], "Table 'visitas' ends at 2024-06-2.*stale"),
        (VISITS.head(0), "Table 'visitas' had rows at fit, and is empty"),
        (VISITS.assign(v=np.nan), "visitas.v had values at fit, and has none"),
        (VISITS.assign(v=None), "visitas.v had values at fit, and has none"),
        (VISITS.assign(socio_id=np.nan), "visitas.socio_id had values at fit, and has none"),
    ],
)
def test_a_broken_copy_is_refused(visits, message):
    with pytest.raises(DataError, match=message):
        stored(synthesizer().fit(ROWS)).transform(ROWS, changed(visits))


def test_new_rows_are_compared_with_those_at_fit():
    fitted, is_new = (
        synthesizer(changed(VISITS[VISITS["t"] < TODAY - 40 * DAY])).fit(ROWS.head(20)),
        VISITS["t"] >= TODAY - 40 * DAY,
    )
    with pytest.warns(DataWarning, match="visitas.v has changed in scale"):
        fitted.transform(ROWS, changed(VISITS.assign(v=VISITS["v"] * np.where(is_new, 100, 1))))
    with pytest.raises(DataError, match="visitas.v had values at fit, and has none in the newest"):
        fitted.transform(ROWS, changed(VISITS.assign(v=VISITS["v"].mask(is_new))))


@pytest.mark.filterwarnings("error::relpfn.DataWarning")
def test_a_sound_copy_passes_as_does_a_column_that_is_not_read():
    fitted = synthesizer(changed(VISITS[VISITS["t"] < TODAY - 40 * DAY])).fit(ROWS.head(20))
    assert fitted.transform(ROWS.assign(cutoff=TODAY + 2 * DAY), DB)["count(visitas)"].all()
    assert fitted.keep(["count(visitas)"]).transform(ROWS, changed(VISITS.assign(v=np.nan))).size


def test_a_newer_copy_is_read_as_the_one_at_fit():
    fitted, few = synthesizer().fit(ROWS), LINES.head(len(VISITS) // 2)
    assert Database(TABLES | {"lines": few}).row_times["lines"].source == "unknown"
    found = fitted.transform(ROWS, Database(TABLES | {"lines": few}))
    pd.testing.assert_frame_equal(found, fitted.transform(ROWS, Database(TABLES | {"lines": few}, DB.schema)))
    assert found["count(visitas.lines)"].any()


def test_a_model_of_format_1_that_read_an_overwritten_column_says_so():
    tables = adding(TABLES, "socios", x=history(CLUB)["total"])
    header, arrays = synthesizer(Database(tables, trusted=True)).fit(ROWS).export()
    del header["states"]
    with pytest.warns(DataWarning, match="fitted on socios.x, which may leak"):
        assert "x" in FeatureSynthesizer.restore(Database(tables), header, arrays).transform(ROWS)


def test_screening_finds_the_few_telling_columns_among_many(monkeypatch):
    monkeypatch.setattr(screening, "MOST_UNSCREENED", 100)
    monkeypatch.setattr(screening, "SURVIVORS", 5)
    rng, y = np.random.default_rng(0), pd.Series(np.arange(400) % 2, dtype="category")
    events = pd.DataFrame(rng.normal(size=(1200, 50))).add_prefix("x").assign(to=np.arange(1200) % 400)
    events["x31"] += events["to"] % 2
    db = Database({"p": Table(pd.DataFrame({"id": range(400)}), "id"), "e": Table(events, None, {"to": "p"})})
    fitted = FeatureSynthesizer(db, "p").fit(db.tables["p"].df, y)
    names = [feature.name for feature in screening.screen(fitted, db.tables["p"].df, y, rng)]
    assert "mean(e.x31)" in names and len(names) <= 6 and len(fitted.get_feature_names_out()) > 250
