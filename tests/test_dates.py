import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relpfn import DataError, jit
from relpfn.data.dates import as_dates, as_times, date_format, without_placeholders


def read(*cells, name="x"):
    return as_times(pd.Series(cells, name=name), name).tolist()


@pytest.mark.parametrize(
    "layout",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d%b%Y:%H:%M:%S"),
        *("%a %b %d %H:%M:%S %Y", "%A, %B %d, %Y %I:%M:%S%p", "%Y%m%dT%H%M%S", "%Y%m%d%H%M%S", "%d/%b/%Y:%H:%M:%S"),
        "%Y年%m月%d日 %H:%M:%S",
    ],
)
def test_any_spelling_reads_back(layout):
    seconds = np.random.default_rng(0).integers(7e8, 1.8e9, 200)
    stamps = pd.Series(pd.to_datetime(seconds, unit="s"))
    assert read(*stamps.dt.strftime(layout), None)[:-1] == stamps.tolist()


@pytest.mark.parametrize(
    "cell, expected",
    [
        ("6. März 2023", "2023-03-06"),
        ("6 de enero de 2023", "2023-01-06"),
        ("14 juillet 2023", "2023-07-14"),
        ("Jan 3rd, 2023", "2023-01-03"),
        ("2023.01.06", "2023-01-06"),
        (45444, "2024-06-01"),
        (45444.75, "2024-06-01 18:00"),
        (1_717_200_000_000, "2024-06-01"),
        ("20240601", "2024-06-01"),
        *((cell, "2023-03-31 23:59:59.999999") for cell in ("2023Q1", "Q1 2023", "2023-03", "Mar 2023", 202303)),
        ("2023-W01", "2023-01-08 23:59:59.999999"),
    ],
)
def test_odd_forms(cell, expected):
    assert read(cell) == [pd.Timestamp(expected)]


@pytest.mark.parametrize(
    "cell",
    [
        "Mon Jul 01 2024 12:00:00 GMT+0100 (British Summer Time)",
        "Mon, 01 Jul 2024 11:00:00 GMT",
        "Mon Jul 01 11:00:00 +0000 2024",
        "2024-07-01 06:00 UTC-5",
        "2024-07-01T16:30:00+05:30",
        "2024-07-01 13:00:00 +0200 CEST",
        "2024-07-01T13:00:00+02:00[Europe/Paris]",
        "2024-07-01 13:00:00 Europe/Paris",
        "2024-07-01 4:00 AM PDT",
        "20240701T110000Z",
    ],
)
def test_zones_in_any_spelling(cell):
    assert read(cell) == [pd.Timestamp("2024-07-01 11:00", tz="UTC")]


@pytest.mark.parametrize(
    "cells, message",
    [
        (["2024-07-01 11:00 IST"], "'IST', which is unknown or ambiguous"),
        (["2024-07-01 11:00 Mars/Olympus"], "unknown or ambiguous"),
        (["2024-07-01 11:00Z", "2024-07-01 11:00"], "with a zone and times without"),
        (["2024-07-01 11:00", "2024-07-01 11:00Z"], "with a zone and times without"),
        (["2024-02-01", "2024-02-30"], "'2024-02-30' is not one"),
    ],
)
def test_doubt_is_refused(cells, message):
    with pytest.raises(DataError, match=message):
        read(*cells)


def test_two_digit_years_fall_in_one_run_and_births_in_the_past():
    def years(*short, name="x"):
        return [stamp.year for stamp in read(*(f"25/03/{year}" for year in short), name=name)]

    assert years("45", "57", "80", "99", "04") == [1945, 1957, 1980, 1999, 2004]
    assert years("57") == [1957] and years("22", "31", "49") == [2022, 2031, 2049]
    assert years("49", "04", name="birth_date") == [1949, 2004]


@pytest.mark.parametrize(
    "real, never",
    [
        *(("2024-06-01", never) for never in ("0000-00-00 00:00:00", "0001-01-01", "9999-12-31", "1970-01-01", "")),
        *((20240601, never) for never in (0, 99991231, 19000101)),
        (1_717_200_000, 0),
    ],
)
def test_never_is_missing(real, never):
    dates = without_placeholders(as_times(pd.Series([never, real]), "x"))
    assert dates.isna().tolist() == [True, False] and dates[1] == pd.Timestamp("2024-06-01")


def test_a_birthday_in_1970_is_real():
    assert without_placeholders(pd.Series(pd.to_datetime(["1969-11-03", "1970-01-01"]))).notna().all()


@pytest.mark.parametrize(
    "name, cells",
    [("x", ["10.15.07", "10.14.06"]), ("x", ["2023.1.4", "2024.2.1"]), ("app_version", ["12.04.10", "14.04.10"])],
)
def test_version_numbers_are_not_dates(name, cells):
    assert as_dates(pd.Series(cells, name=name), name) is None


@given(st.integers(0, 359), st.sampled_from(["%m/%d/%Y", "%d/%m/%y"]))
def test_a_learnt_format_reads_one_row_as_it_read_the_column(row, layout):
    days = pd.Series(pd.date_range("1958-01-01", periods=360))
    text = days.dt.strftime(layout)
    assert as_times(text[[row]], "x", date_format(text, "x")).item() == days[row]


def test_loops_compile_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    assert jit.compiled(lambda x: x + 1)(1) == 2
