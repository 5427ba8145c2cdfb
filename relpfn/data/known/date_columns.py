"""Which columns hold dates. A date that is read as a plain number or as a label would show the future."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from relpfn.data.columns import MOMENT_WORDS, is_saved_index
from relpfn.data.date_numbers import NO_DATE, number_formats
from relpfn.data.dates import DAY, NEVER, YEAR, are_numbers, as_times, date_format, to_ticks, without_placeholders
from relpfn.data.infer import Stated
from relpfn.data.known.name_hints import MOMENT, NOT_A_DATE, PERIOD, hints
from relpfn.data.table import Table

SAMPLE = 2000
MODERN = (30 * YEAR, 66 * YEAR)  # 2000 to 2035
SMALLEST = 29_000  # that is a date in any format
CONVINCING = 20  # distinct numbers, whose all being dates is no chance


def read_written_dates(
    df: pd.DataFrame, name: str, entry: dict[str, Any], trusted: bool, only_stated: bool = False
) -> None:
    """Parse the columns that spell dates or are stated to hold them, in place. Note their formats in `entry`."""
    formats = entry["dates"] = dict(entry.get("dates", {}))
    stated = {entry.get("time_column"), *formats, *entry.get("planned", ()), *entry.get("later", ())}
    verbatim = _verbatim(entry)
    for column, dtype in df.dtypes.items():
        if column not in stated and (only_stated or dtype.kind in "biuf" or column in verbatim):
            continue
        if dtype.kind != "M" and column not in formats:
            spelling = date_format(df[column], f"{name}.{column}")
            if spelling is None and column in stated and are_numbers(df[column]):
                spelling = next(number_formats(df[column]), None)
            if spelling is not None:
                formats[column] = spelling
        if dtype.kind == "M" or column in formats or column in stated:
            _convert(df, name, column, formats.get(column), trusted)


def read_disguised_dates(frames: Mapping[str, pd.DataFrame], entries: Stated, trusted: bool) -> None:
    """The same for numbers that turn out to be dates. Keys must be known by now, since ids can look like anything."""
    timeline = None if trusted else _timeline(frames)
    for name, df in frames.items():
        entry = entries[name]
        settled = _verbatim(entry) | {*entry.get("fixed", ()), *entry.get("unknown", ())}
        for column, dtype in df.dtypes.items():
            if dtype.kind in "bmM" or column in settled or (trusted and not hints(column, MOMENT_WORDS)):
                continue
            spelling = _disguise(df[column], timeline)
            if spelling is not None:
                entry["dates"][column] = spelling
                _convert(df, name, column, spelling, trusted)


def read_periods(table: Table, name: str) -> Table:
    """`table`, dated by the last moment of each period if its rows sum up weeks or months and bear their first day.

    A bill that is sent on the first of each month looks just the same, so here the names decide.
    """
    column = table.time_column
    if column is None or column in table.fixed or not (hints(column, PERIOD) or hints(name, PERIOD)):
        return table
    days = pd.DatetimeIndex(table.df[column].dropna().unique()).sort_values()
    if len(days) < 3 or not days.is_normalized or table.dates.get(column, "").startswith(("day", "month")):
        return table
    if days.is_month_start.all():
        unit = "year" if (days.month == 1).all() else "quarter" if (days.month % 3 == 1).all() else "month"
    elif days.day_of_week.nunique() == 1:
        unit = "week"
    else:
        return table
    ends = as_times(table.df[column], f"{name}.{column}", f"{unit} starts")
    return replace(table, df=table.df.assign(**{column: ends}), dates={**table.dates, column: f"{unit} starts"})


def _verbatim(entry: Mapping[str, Any]) -> set[str | None]:
    keys = {entry.get("primary_key"), *entry.get("foreign_keys", ())}
    return keys | {*entry.get("categorical", ()), *entry.get("ignore", ())}


def _convert(df: pd.DataFrame, name: str, column: str, spelling: str | None, trusted: bool) -> None:
    values = df[column]
    dates = as_times(values, f"{name}.{column}", spelling)
    dates = dates if trusted else without_placeholders(dates)
    if dates is not values:
        df[column] = dates


def _timeline(frames: Mapping[str, pd.DataFrame]) -> tuple[int, int] | None:
    """Roughly when the database's dated rows happened."""
    columns = [df[column] for df in frames.values() for column, dtype in df.dtypes.items() if dtype.kind == "M"]
    if not columns:
        return None
    step = sum(map(len, columns)) // (10 * SAMPLE) + 1
    ticks = np.concatenate([to_ticks(dates.iloc[::step]) for dates in columns])
    ticks = ticks[ticks != NEVER]
    if not len(ticks):
        return None
    low, middle, high = np.quantile(ticks, [0.02, 0.5, 0.98]).astype(np.int64)
    return int(max(low, middle - 10 * YEAR)), int(high)  # birth dates must not stretch it


def _disguise(values: pd.Series, timeline: tuple[int, int] | None) -> str | None:
    """The format of a column of numbers, if they are dates."""
    sample = values.iloc[:: len(values) // SAMPLE + 1]
    if not are_numbers(sample) or (values.dtype.kind in "iuf" and _are_small(sample)):
        return None
    if (sample.isna() | sample.isin(NO_DATE)).all():  # a rare date must not slip through the sample
        sample = values[~values.isin(NO_DATE)].dropna().iloc[:SAMPLE]
    if not are_numbers(sample) or not any(number_formats(sample)) or not are_numbers(values):
        return None
    for spelling in number_formats(values):
        ticks = np.unique(to_ticks(as_times(sample, "", spelling)))
        if _are_dates(ticks[ticks != NEVER], spelling, str(values.name), timeline):
            return spelling
    return None


def _are_small(numbers: pd.Series) -> bool:
    """A quick no for most columns."""
    head = numbers.iloc[:20].dropna()
    return any(0 < abs(number) < SMALLEST and number not in NO_DATE for number in head.tolist())


def _are_dates(ticks: np.ndarray, spelling: str, name: str, timeline: tuple[int, int] | None) -> bool:
    """`ticks` are the distinct moments that the numbers would stand for."""
    if hints(name, MOMENT | PERIOD):
        return True
    if not len(ticks) or is_saved_index(name):
        return False
    low, high = np.quantile(ticks, [0.02, 0.98])
    varied = len(ticks) >= CONVINCING and high - low > 40 * DAY
    if spelling.startswith("yy") and varied:  # months and days never overflow
        return True
    if hints(name, NOT_A_DATE):
        return False
    if timeline is not None and timeline[0] - 2 * YEAR <= low and high <= timeline[1] + 2 * YEAR:
        return True
    if spelling.startswith("yyyymmdd"):
        return True
    # With nothing to compare with: some years of our own time. Few amounts keep within so narrow a range.
    ours = low >= MODERN[0] and high <= MODERN[1] and DAY < high - low < 15 * YEAR
    return bool(ours and len(ticks) >= CONVINCING and (timeline is None or spelling != "excel days"))
