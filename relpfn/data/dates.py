"""Dates however they are spelled, and the one timeline they are compared on: microseconds since 1970."""

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from relpfn.data.date_numbers import NUMBER_FORMATS, number_formats, parse_numbers
from relpfn.data.date_text import BLANKS as BLANKS
from relpfn.data.date_text import parse_text, text_format
from relpfn.data.table import DataError

ALWAYS, NEVER = -(2**62), 2**62  # the times of a row that is always visible, and of one that never is
DAY = 86_400_000_000
YEAR = 365 * DAY
# What databases and spreadsheets write for "never", besides the years 1 and 9999
PLACEHOLDERS = ["1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01", "2099-12-31", "2100-01-01"]
# Formats of dates that stand for the whole period that they begin, with its length
PERIOD_STARTS = {
    "week starts": pd.DateOffset(weeks=1),
    "month starts": pd.DateOffset(months=1),
    "quarter starts": pd.DateOffset(months=3),
    "year starts": pd.DateOffset(years=1),
}


def date_format(values: pd.Series, where: str) -> str | None:
    """How a column spells its dates, for `as_times` to read any of its rows alike. None for numbers and other text."""
    if _are_timestamps(values) or isinstance(values.dtype, pd.PeriodDtype):
        return "year first"
    if isinstance(values.dtype, pd.CategoricalDtype):
        if infer_dtype(values.cat.categories) in ("integer", "floating", "boolean"):
            return None
    elif is_numeric_dtype(values):
        return None
    return text_format(values, where)


def as_dates(values: pd.Series, where: str) -> pd.Series | None:
    """`values` as timestamps, or None if they are numbers or other text."""
    spelling = date_format(values, where)
    return None if spelling is None else as_times(values, where, spelling)


def as_times(values: pd.Series, where: str, spelling: str | None = None) -> pd.Series:
    """`values` as timestamps, for a column that has to hold them. `spelling` is a format that was learnt earlier."""
    if spelling in PERIOD_STARTS:
        starts = as_times(values, where).dt.as_unit("us")
        ends = starts + PERIOD_STARTS[str(spelling)] - pd.Timedelta(microseconds=1)
        return ends.where(starts == starts.dt.normalize(), starts)  # the others are ends already
    if _are_timestamps(values):
        return values
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.end_time  # what a period's row says is known when the period ends
    if values.first_valid_index() is None:
        return pd.Series(pd.NaT, index=values.index, dtype="datetime64[us]", name=values.name)
    if spelling in NUMBER_FORMATS and date_format(values, where) is None:
        return parse_numbers(values, str(spelling), where)
    if are_numbers(values):
        if found := next(number_formats(values), None):
            return parse_numbers(values, found, where)
    elif found := spelling or date_format(values, where):
        return parse_text(values, found, where)
    raise DataError(
        f"{where} must hold dates, but holds {values.dropna().tolist()[0]!r}. "
        "Convert it with pandas.to_datetime, to the moment at which each row became known."
    )


def are_numbers(values: pd.Series) -> bool:
    """Numbers, also where they are stored as text or as objects."""
    if values.dtype.kind in "iufbmM":
        return values.dtype.kind in "iuf"

    def all_digits(cells: pd.Series) -> bool:
        return bool(cells.dropna().astype("str").str.fullmatch(r"(?:-?\d+(?:\.\d+)?)?").all())

    return all_digits(values.iloc[:40]) and all_digits(values)


def without_placeholders(dates: pd.Series) -> pd.Series:
    """`dates` with "never" as missing, however it was written. A day in the midst of real dates is real."""
    local = local_ticks(dates)
    present = local[local != NEVER]
    if not len(present) or (present.min() > YEAR and present.max() < 125 * YEAR):
        return dates
    never = (local < -1965 * YEAR) | (local > 290 * YEAR)
    for day in np.array(PLACEHOLDERS, "datetime64[us]").view(np.int64):
        close = np.abs(local - day) <= DAY  # zones move it
        if close.any() and not (np.abs(local[~close] - day) < YEAR).any():
            never |= close
    return dates.mask(never)


def to_ticks(dates: pd.Series) -> np.ndarray:
    """Positions on the timeline, in UTC if the dates have a zone. A missing date is NEVER."""
    stamps = (dates.dt.tz_convert(None) if has_zone(dates) else dates).to_numpy().astype("datetime64[us]", copy=False)
    return np.where(np.isnat(stamps), NEVER, stamps.view(np.int64))


def local_ticks(dates: pd.Series) -> np.ndarray:
    """As `to_ticks`, but as the clocks of the dates' own zone show them."""
    return to_ticks(dates.dt.tz_localize(None) if has_zone(dates) else dates)


def from_ticks(ticks: np.ndarray, zoned: bool) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(ticks, np.int64).view("datetime64[us]"), tz="UTC" if zoned else None)


def show_tick(tick: int) -> str:
    """A moment for a message."""
    return str(np.datetime64(int(tick), "us").astype("datetime64[m]")).replace("T", " ").removesuffix(" 00:00")


def has_zone(dates: pd.Series) -> bool:
    return isinstance(dates.dtype, pd.DatetimeTZDtype)


def _are_timestamps(values: pd.Series) -> bool:
    return values.dtype.kind == "M" and not isinstance(values.dtype, pd.ArrowDtype)
