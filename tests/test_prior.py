import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, kruskal

from relpfn import sample_database, sample_table
from relpfn.prior.plurel import REL_SALT, Sizes, TableSpec, sample_schema
from relpfn.prior.plurel.examples import binarise, database_examples
from relpfn.prior.plurel.graphs import CAUSAL_LAYOUTS, SCHEMA_LAYOUTS, sample_dag
from relpfn.prior.plurel.links import sample_links
from relpfn.prior.plurel.root_nodes import sample_series
from relpfn.prior.tabular import sample_example

SMALL = Sizes((3, 5), (4, 8), (30, 40), (150, 200))
rng_of = np.random.default_rng


@given(st.integers(0, 10**6), st.integers(3, 25), st.sampled_from(CAUSAL_LAYOUTS))
def test_graphs_are_acyclic_and_of_their_family(seed, nodes, layout):
    edges = sample_dag(rng_of(seed), nodes, layout)
    graph = nx.DiGraph(edges)
    assert nx.is_directed_acyclic_graph(graph)
    assert layout not in SCHEMA_LAYOUTS or nx.is_weakly_connected(graph)
    if layout == "barabasi_albert":
        assert edges.sum() == 2 * (nodes - 2)
    if layout in ("tree", "reverse_tree"):
        assert nx.is_arborescence(graph if layout == "tree" else graph.reverse())


def test_widths_follow_a_power_law_and_half_the_columns_are_categories():
    specs = [spec for seed in range(150) for spec in sample_schema(rng_of(seed), Sizes()).values()]
    widths = np.array([spec.numbers + spec.categories for spec in specs])
    law = 1 / np.arange(3, 41)
    assert chisquare(np.bincount(widths)[3:], law / law.sum() * len(widths)).pvalue > 0.001
    assert sum(spec.categories for spec in specs) / widths.sum() == pytest.approx(0.5, abs=0.02)


def test_links_follow_the_block_model():
    links = sample_links(rng_of(0), 400_000, 40, blocks=np.array([[2, 2], [2, 2]]))
    child = np.arange(len(links)) // 100_000
    for level in (links // 20 != child // 2, links // 10 % 2 != child % 2):
        assert 0.9 * 0.001 / 0.9 < level.mean() < 1.1 * 0.002 / 0.9
    assert chisquare(np.bincount(links % 10)).pvalue > 0.001


@given(st.integers(0, 10**6), st.integers(1, 50), st.integers(1, 50))
def test_links_stay_in_range_when_blocks_outnumber_rows(seed, children, parents):
    assert set(sample_links(rng_of(seed), children, parents)) <= set(range(parents))


def test_activity_series_are_smooth_and_entity_series_are_ar1():
    def memory(is_activity):
        return [pd.Series(sample_series(rng_of(seed), 2000, is_activity)).autocorr() for seed in range(100)]

    assert min(memory(True)) > 0.95
    assert np.mean(memory(False)) == pytest.approx(0.45, abs=0.07)  # rho is uniform up to 0.9


def test_tables_have_the_stated_gaps_levels_and_dependence():
    tables = [sample_table(seed, 10) for seed in range(60)]
    numbers = pd.concat([table.select_dtypes(float) for table in tables], axis=1)
    assert numbers.isna().to_numpy().mean() == pytest.approx(0.055, abs=0.01)
    assert (
        max(table.select_dtypes(int).nunique().max() for table in tables if len(table.select_dtypes(int).columns)) <= 10
    )
    strong = [(table.loc[:, table.nunique() > 1].corr("spearman").abs() > 0.3).sum() > 1 for table in tables]
    assert pd.concat(strong).mean() > 0.3  # of independent columns, under 1% would be


def test_child_columns_depend_on_their_parent_row():
    schema = {"p": TableSpec(numbers=4), "c": TableSpec(numbers=4, foreign_keys={"p_id": "p"}, is_activity=True)}
    significant = []
    for seed in range(25):
        df = sample_database(seed, SMALL, schema).tables["c"].df
        df = df.assign(x0=df["x0"].diff())  # removes the trend, which contiguous blocks would also explain
        groups = [group.dropna() for _, group in df.groupby("p_id")["x0"] if group.count()]
        significant.append(df["x0"].nunique() > 1 and kruskal(*groups).pvalue < 0.01)
    assert np.mean(significant) > 0.15


def test_databases_are_seeded_and_only_leaves_are_timed():
    db, again = sample_database(3, SMALL), sample_database(3, SMALL)
    for name, table in db.tables.items():
        pd.testing.assert_frame_equal(table.df, again.tables[name].df)
        assert (table.time_column is None) == bool(db.children(name))
    salt = sample_database(0, SMALL, REL_SALT)
    assert [len(table.categorical) for table in salt.tables.values()] == [2, 0, 11, 6]
    assert len(salt.children("customer")) == 4


def test_targets_are_median_splits_or_one_against_the_rest():
    assert binarise(rng_of(0), np.arange(10.0)).tolist() == [False] * 5 + [True] * 5
    codes = np.arange(12) % 3
    assert len(set(codes[binarise(rng_of(0), codes)])) == 1
    assert binarise(rng_of(0), np.ones(10)) is None
    example = next(database_examples(rng_of(0), sample_database(0, SMALL), 100, 30))
    assert example.x.shape == (100, 30) and set(example.target) == {0, 1}


def test_soft_query_targets_match_the_context_labels():
    examples = [sample_example(rng_of(seed), 200, 200, 6) for seed in range(150)]
    context, queries = np.array([example.target.reshape(2, -1).mean(1) for example in examples]).T
    assert abs((context - queries).mean()) < 0.03 and np.corrcoef(context, queries)[0, 1] > 0.8
