"""Dates however they are spelled, and the one timeline they are compared on: microseconds since 1970."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from relpfn.data.table import DataError

ALWAYS, NEVER = -(2**62), 2**62  # the times of a row that is always visible, and of one that never is
DAY = 86_400_000_000

BLANKS = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n", "-", "--", "?"]
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
CLOCK = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{CLOCK}"
YEAR_LAST = rf"(?:\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d){CLOCK}"
WORDED = rf"(?:[a-z]+,? )?(?:\d\d?[- .]+{MONTH}[- ,]+|{MONTH} \d\d?(?:st|nd|rd|th)?,? )(?:\d{{4}}|\d\d){CLOCK}"
ANY_DATE = re.compile(f"{YEAR_FIRST}|{YEAR_LAST}|{WORDED}", re.IGNORECASE)
ZONE = r".*:\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)"


def as_dates(values: pd.Series, where: str) -> pd.Series | None:
    """`values` as timestamps, or None if they are something else."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        if infer_dtype(values.cat.categories) in ("integer", "floating", "boolean"):
            return None
        values = values.astype(object)
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.end_time  # what a period's row says is known when the period ends
    if values.dtype.kind == "M" and not isinstance(values.dtype, pd.ArrowDtype):
        return values
    if is_numeric_dtype(values):
        return None
    sample = _first_filled(values.array[:40]) or _first_filled(values.dropna().array)
    if 2 * sum(ANY_DATE.fullmatch(text) is not None for text in sample) < max(1, len(sample)):
        return None
    codes, distinct = pd.factorize(values)
    parsed = _parse(pd.Series(distinct.astype(object), dtype=object).astype("str").str.strip(), where)
    return pd.Series(parsed.array.take(codes, allow_fill=True), index=values.index, name=values.name)


def as_times(values: pd.Series, where: str) -> pd.Series:
    """`values` as timestamps, for a column that has to hold them. Whole numbers count if they can only be one thing."""
    dates = as_dates(values, where)
    if dates is None and is_numeric_dtype(values) and values.notna().any():
        dates = numbers_as_dates(values)
    if dates is not None:
        return dates
    if values.isna().all():
        return pd.Series(pd.NaT, index=values.index, dtype="datetime64[us]")
    raise DataError(
        f"{where} must hold dates, but holds {values.dropna().tolist()[0]!r}. "
        "Convert it with pandas.to_datetime, to the moment at which each row became known."
    )


def numbers_as_dates(values: pd.Series) -> pd.Series | None:
    """20240131, or time since 1970 in the one unit that puts it between 1973 and 2096."""
    low, high = values.min(), values.max()
    if pd.isna(low):
        return None
    if low >= 1800_01_01 and high <= 2200_01_01:
        dates = pd.to_datetime(
            values.astype("Float64").round().astype("Int64").astype("str"), format="%Y%m%d", errors="coerce"
        )
        return dates if dates.count() == values.count() else None
    for unit, scale in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
        if low >= 1e8 * scale and high <= 4e9 * scale:
            return pd.to_datetime(values, unit=unit)
    return None


def to_ticks(dates: pd.Series) -> np.ndarray:
    """Positions on the timeline, in UTC if the dates have a zone. A missing date is NEVER."""
    stamps = (dates.dt.tz_convert(None) if has_zone(dates) else dates).to_numpy().astype("datetime64[us]")
    return np.where(np.isnat(stamps), NEVER, stamps.view(np.int64))


def from_ticks(ticks: np.ndarray, zoned: bool) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(ticks, np.int64).view("datetime64[us]"), tz="UTC" if zoned else None)


def has_zone(dates: pd.Series) -> bool:
    return isinstance(dates.dtype, pd.DatetimeTZDtype)


def _first_filled(values: Iterable[object]) -> list[str]:
    texts = (str(value).strip() for value in values)
    return list(islice((text for text in texts if text.lower() not in BLANKS), 40))


def _parse(text: pd.Series, where: str) -> pd.Series:
    text = text.mask(text.str.lower().isin(BLANKS))
    zoned = text.dropna().str.fullmatch(ZONE)
    if zoned.any() and not zoned.all():
        raise DataError(f"{where} has times with a zone and times without one, such as {text[zoned.idxmin()]!r}.")
    iso = text.copy()
    year_last = text.str.fullmatch(YEAR_LAST)
    if year_last.any():
        iso[year_last] = _put_year_first(text[year_last], where)
    dates = pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    rest = (
        dates.isna() & iso.str.fullmatch(f"(?i)(?:{YEAR_FIRST}|{WORDED})") & ~iso.str.match(r"\d{4}\D(?:1[3-9]|[23]\d)")
    )
    dates[rest] = pd.to_datetime(iso[rest], format="mixed", errors="coerce", utc=True).dt.as_unit("us")
    failed = text[dates.isna() & text.notna()]
    if len(failed):
        raise DataError(f"{where} holds dates, but {failed.iloc[0]!r} is not one.")
    return dates if zoned.any() else dates.dt.tz_localize(None)


def _put_year_first(text: pd.Series, where: str) -> pd.Series:
    parts = text.str.extract(r"(\d+)(\D)(\d+)\D(\d+),?(.*)")
    first, second = parts[0].astype(int), parts[2].astype(int)
    day_first = (first > 12).any() or ((parts[1] == ".").all() and not (second > 12).any())
    if not day_first and not (second > 12).any() and (first != second).any():
        raise DataError(
            f"{where} is ambiguous: {text[first != second].iloc[0]!r} could have the day or the month first. "
            "Write its dates year first, as in 2024-01-31."
        )
    day, month = (parts[0], parts[2]) if day_first else (parts[2], parts[0])
    century = np.where(parts[3].str.len() == 4, "", np.where(parts[3].astype(int) < 69, "20", "19"))  # as POSIX has it
    return century + parts[3] + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[4]
