import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relpfn import Column, Events, parse_question
from relpfn.data.durations import as_duration
from relpfn.features.columns_as_of import evaluate
from relpfn.features.expressions import Operation

VALUES = {name: np.random.default_rng(seed).integers(1, 4, 30) * 1.0 for seed, name in enumerate(["a", "from", "b c"])}
COLUMNS = st.sampled_from(list(VALUES)).map(Column)


def operations(symbols, left, right):
    return st.builds(lambda symbol, *sides: Operation(symbol, sides), st.sampled_from(symbols), left, right)


NUMBERS = st.recursive(COLUMNS, lambda inner: operations("+-*/", inner, inner | st.integers(-3, 3)), max_leaves=5)
CONDITIONS = st.recursive(
    operations(["==", "!=", "<", ">="], NUMBERS, NUMBERS),
    lambda inner: operations(["and", "or"], inner, inner) | inner.map(lambda condition: ~condition),
    max_leaves=4,
)


def values_of(expression):
    return evaluate(expression, lambda column: VALUES[column.name])


@given(NUMBERS | CONDITIONS)
def test_text_reads_back_with_the_same_meaning(expression):
    np.testing.assert_array_equal(values_of(parse_question(str(expression))), values_of(expression))


def test_text_means_what_it_would_in_python():
    a, b, c = VALUES.values()
    np.testing.assert_array_equal(values_of(parse_question("1 - a - from / -2 * `b c`")), 1 - a - b / -2 * c)
    found = values_of(parse_question("1 < a <= 2 | NOT from not in [1, 3] & `b c` != a"))
    np.testing.assert_array_equal(found, (a == 2) | ((b != 2) & (c != a)))


def test_a_question_prints_in_full_and_pickles():
    where = {"kind": ["a & b", 'say "x"'], "products.price": pd.Interval(1, 2.5), "gift": True, "coupon": None}
    lines = Events("order lines", "P1Y", where, via="order_id.buyer")
    question = (np.float64(2) * lines.sum("quantity * products.price") > 5) & ~Column("plan").isin(["free"])
    assert str(question) == (
        '2.0 * sum(`order lines`.quantity * `order lines`.products.price, "12 months", where=kind in '
        '["a & b", "say \\"x\\""] and (products.price > 1 and products.price <= 2.5) and gift == true and '
        'missing(coupon), via="order_id.buyer") > 5 and not (plan in ["free"])'
    )
    assert str(parse_question(str(question))) == str(pickle.loads(pickle.dumps(question))) == str(question)


@pytest.mark.parametrize(
    "text",
    [
        'count(orders, "9 days") = 0',
        'count(orders, "9 days") and 3',
        "count(orders)",
        'sum(orders, "9 days")',
        'median(orders.amount, "9 days")',
        'count(orders, "9 days", where=count(lines, "9 days") > 0)',
        'count(orders, "9 days", **a)',
        'count(orders, "9 days") ** 2',
        'open("ran", "w")',
        "[a for a in b]",
        "a.b()",
        "-'a'",
        "1 + 1",
        "",
        "(" * 900 + "a" + ")" * 900,
    ],
    ids=lambda text: text[:40],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="Cannot read"):
        parse_question(text)


@pytest.mark.parametrize(
    "end, spellings",
    [
        ("2024-04-30", ["3 months", "3MS", "P3M", "1 Quarter", "3mo", pd.DateOffset(months=3), pd.offsets.MonthEnd(3)]),
        ("2025-01-31", ["1 year", "P1Y", "12 Months", "1YS"]),
        ("2024-02-14", ["2 weeks", "14d", "14 Days", "P2W", "P14D", pd.Timedelta(days=14), pd.offsets.Day(14)]),
        ("2024-01-31 00:03", ["3 minutes", "3min", "PT3M", "180s", "180000ms"]),
        ("2024-03-01 12:00", ["1 month, 36 hours", "P1M1DT12H"]),
    ],
)
def test_lengths_of_time(end, spellings):
    start = np.array([pd.Timestamp("2024-01-31").value // 1000])
    for spelling in spellings:
        length = as_duration(spelling, "length")
        assert (start + length)[0] == pd.Timestamp(end).value // 1000, spelling
        assert as_duration(str(length), "length") == length


@pytest.mark.parametrize("length", ["3m", "3 M", "1h30m", 90, "90", "-1 day", "0 months", "1.5 months", "P", "soon"])
def test_an_unclear_length_is_refused(length):
    with pytest.raises(ValueError, match="'3 months'"):
        as_duration(length, "length")
