import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random_array
from sklearn.linear_model import LogisticRegression

from relpfn import Database, DataError, RelationalRanker, Table, backtest
from relpfn.features.sparse_rows import entries_at, largest

START, CUTOFF, MONTH = pd.Timestamp("2024-01-01"), pd.Timestamp("2024-05-01"), pd.Timedelta("30D")
ROWS = pd.DataFrame({"reader": np.arange(200)[::-1], "cutoff": CUTOFF}, index=[7] * 200)


def library(loans=None):
    """Each reader keeps to one of eight shelves of 30 books. Readers from 200 on have borrowed nothing."""
    rng = np.random.default_rng(0)
    reader = rng.integers(200, size=3000)
    book = np.where(rng.random(3000) < 0.9, reader % 8 * 30 + rng.integers(30, size=3000), rng.integers(240, size=3000))
    made = pd.DataFrame({"reader": reader, "book": [f"b{n}" for n in book]})
    made["at"] = START + pd.to_timedelta(rng.integers(152 * 86400, size=3000), "s")
    readers = pd.DataFrame({"reader": range(208), "club": [f"club {n % 8}" for n in range(208)], "joined": START})
    return Database(
        {
            "readers": Table(readers, "reader", time_column="joined"),
            "books": Table(pd.DataFrame({"book": [f"b{n}" for n in range(240)]}), "book"),
            "loans": Table(made if loans is None else loans(made), None, {"reader": "readers", "book": "books"}, "at"),
        }
    )


def ranker(db, **options):
    return RelationalRanker(db, "readers", items="books", events="loans", horizon="30 days", **options)


def on_own_shelf(found):
    return (found["item"].str[1:].astype(int) // 30 == found["reader"] % 8).mean()


@pytest.fixture(scope="module")
def fitted():
    return ranker(library()).fit(until=CUTOFF)


def test_it_lists_k_items_for_each_row_in_order(fitted):
    found = fitted.recommend(ROWS, k=5)
    assert list(found) == ["reader", "cutoff", "rank", "item", "score"]
    assert found["reader"].tolist() == np.repeat(ROWS["reader"], 5).tolist()
    assert found["rank"].tolist() == [1, 2, 3, 4, 5] * 200
    assert (np.diff(found["score"].to_numpy().reshape(200, 5)) <= 0).all()
    assert not found.duplicated(["reader", "item"]).any() and on_own_shelf(found) > 0.95
    pd.testing.assert_frame_equal(fitted.recommend(ROWS[:1], k=5), found[:5], atol=1e-5)
    assert fitted.recommend(ROWS[:0]).shape == (0, 5)
    assert len(fitted.recommend(ROWS[:1], k=500)) == 240


def test_nothing_from_the_cutoff_on_is_read(fitted):
    def scrambled(loans):
        return loans.assign(book=loans["book"].mask(loans["at"] >= CUTOFF, "b3"))

    other = ranker(library(scrambled)).fit(until=CUTOFF)
    pd.testing.assert_frame_equal(other.recommend(ROWS), fitted.recommend(ROWS))


def test_an_entity_with_no_history_gets_what_its_like_have_had(fitted):
    found = fitted.recommend(pd.DataFrame({"reader": range(200, 208), "cutoff": CUTOFF}), k=3)
    assert len(found) == 24 and on_own_shelf(found) > 0.7


def test_new_items_only_with_any_classifier():
    db = library()
    found = ranker(db, new_only=True, classifier=LogisticRegression(max_iter=300)).fit(CUTOFF).recommend(ROWS)
    had = db.tables["loans"].df.query("at < @CUTOFF").rename(columns={"book": "item"})
    assert len(found) == 2000 and found.merge(had, on=["reader", "item"]).empty and on_own_shelf(found) > 0.8


def test_it_saves_loads_and_explains(fitted, tmp_path):
    fitted.save(tmp_path / "ranker.safetensors")
    loaded, found = RelationalRanker.load(tmp_path / "ranker.safetensors", fitted.db), fitted.recommend(ROWS, 3)
    pd.testing.assert_frame_equal(loaded.recommend(ROWS, 3), found)
    why = loaded.explain(ROWS, 3)
    np.testing.assert_allclose(why.base + why.sum(axis=1), np.log(found["score"] / (1 - found["score"])))


def test_the_backtest_equals_scoring_the_recommendations_by_hand(fitted):
    past = backtest(fitted, ROWS, k=5)
    loans = fitted.db.tables["loans"].df
    truth = loans[loans["at"].between(CUTOFF, CUTOFF + MONTH, "left")].groupby("reader")["book"].agg(set)
    lists, precisions = fitted.recommend(ROWS, 5).groupby("reader")["item"].agg(list), []
    for reader, books in truth.items():
        ranks = [rank for rank, book in enumerate(lists[reader], 1) if book in books]
        precisions.append(sum(found / rank for found, rank in enumerate(ranks, 1)) / min(5, len(books)))
    scores = past.scores.loc[CUTOFF]
    assert scores["relpfn MAP"] == pytest.approx(np.mean(precisions)) and scores["rows"] == len(truth)
    assert scores["relpfn MAP"] > 3 * scores["best-sellers MAP"] and scores["own history MAP"] > 0
    assert len(past.plot().axes) == 2


def test_other_ties_propose_candidates_and_nobody_is_offered_to_themselves():
    """People follow whoever wrote to them ten days before."""
    rng = np.random.default_rng(0)
    mails = pd.DataFrame({"sender": rng.integers(300, size=900), "to": rng.integers(300, size=900)})
    mails = mails.assign(at=START + pd.to_timedelta(rng.integers(60, size=900), "D")).query("sender != to")
    links, now = {"sender": "people", "to": "people"}, START + 2 * MONTH
    follows = mails.assign(at=mails["at"] + MONTH / 3).query("at < @now")
    tables = {name: Table(df, None, links, "at") for name, df in (("mails", mails), ("follows", follows))}
    db = Database(tables | {"people": Table(pd.DataFrame({"id": range(300)}), "id")})
    model = RelationalRanker(db, "people", "people", "follows", "10 days", via=("to", "sender")).fit()
    due = mails[mails["at"] >= now - MONTH / 3].drop_duplicates("to", keep=False)
    rows = pd.DataFrame({"id": due["to"], "cutoff": now})
    assert (model.recommend(rows, 1)["item"].to_numpy() == due["sender"]).mean() > 0.9
    everyone = model.recommend(rows[:1], 300)
    assert len(everyone) == 299 and (everyone["id"] != everyone["item"]).all()


def test_slips_are_named(fitted):
    with pytest.raises(DataError, match="'loans' has no row in the 30 days before 2025"):
        fitted.recommend(ROWS.assign(cutoff="2025-01-01"))
    with pytest.raises(ValueError, match="k must be"):
        fitted.recommend(ROWS, k=0)
    with pytest.raises(DataError, match="no table 'films'"):
        RelationalRanker(fitted.db, "readers", "films", "loans", "30 days").fit()
    with pytest.raises(DataError, match="covers less time"):
        ranker(fitted.db).fit(until="2024-01-20")


@given(st.integers(0, 1000), st.integers(1, 6))
def test_sparse_rows_equal_dense_ones(seed, count):
    matrix, wanted = (random_array((7, 9), density=0.5, format="csr", rng=seed + n) for n in (0, 1))
    matrix.data = np.ceil(3 * matrix.data)  # with ties
    expected = np.sort(matrix.toarray())
    expected[:, :-count] = 0
    np.testing.assert_array_equal(np.sort(largest(matrix, count).toarray()), expected)
    np.testing.assert_array_equal(entries_at(matrix, wanted), matrix.toarray()[wanted.nonzero()])
