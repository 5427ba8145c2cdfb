"""Dates written as numbers: their digits, as in 20240131, or a count since a starting day."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from relpfn.data.columns import to_numbers
from relpfn.data.table import DataError

NO_DATE = [0, -1, 999912, 999999, 10101, 99991231, 99999999, 99991231235959, 2958465, 2**31 - 1, 253402300799]
# For each format, the numbers that it could plausibly be
DIGITS = {
    "yyyymmdd": (1800_01_01, 2200_01_01, "%Y%m%d"),
    "yyyymmddhhmm": (1900_01_01_0000, 2200_01_01_0000, "%Y%m%d%H%M"),
    "yyyymmddhhmmss": (1900_01_01_000000, 2200_01_01_000000, "%Y%m%d%H%M%S"),
    "yyyymm": (1970_01, 2100_12, "%Y%m"),
    "yymmdd": (10_01_01, 68_12_31, "%y%m%d"),
}
COUNTS = {  # the same, with the microseconds in one unit, and the days from its start to 1970
    "seconds": (1e8, 4e9, 1e6, 0),
    "milliseconds": (1e11, 4e12, 1e3, 0),
    "microseconds": (1e14, 4e15, 1, 0),
    "nanoseconds": (1e17, 4e18, 1e-3, 0),
    "excel days": (29_221, 73_050, 86_400e6, 25_569),
}
NUMBER_FORMATS = [*DIGITS, *COUNTS]


def number_formats(values: pd.Series) -> Iterator[str]:
    """The formats under which every number is a plausible date, likeliest first. Such numbers need not be dates."""
    numbers = _stated(values)
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        return
    low, high = numbers.min(), numbers.max()
    for name, (lowest, highest, layout) in DIGITS.items():
        if lowest <= low and high <= highest and _from_digits(pd.unique(numbers), layout).notna().all():
            yield name
    yield from (name for name, (lowest, highest, *_) in COUNTS.items() if lowest <= low and high <= highest)


def parse_numbers(values: pd.Series, spelling: str, where: str) -> pd.Series:
    """Timestamps. A month stands for its last moment."""
    numbers = _stated(values, where)
    present = numbers[~np.isnan(numbers)]
    lowest, highest, *_ = (DIGITS | COUNTS)[spelling]
    wrong = present[(present < lowest) | (present > highest)]
    if spelling in DIGITS:
        codes, distinct = pd.factorize(numbers)
        dates = _from_digits(distinct, DIGITS[spelling][2])
        wrong = distinct[dates.isna()]
        if spelling == "yyyymm":
            dates = dates.to_period("M").end_time.as_unit("us")
        stamps = dates.array.take(codes, allow_fill=True)
    elif values.dtype == np.int64 and spelling == "nanoseconds":  # floats would round them
        stamps = np.where(np.isnan(numbers), np.datetime64("NaT", "us"), (values // 1000).to_numpy("datetime64[us]"))
    else:
        _, _, unit, days = COUNTS[spelling]
        ticks = (numbers - days) * unit
        stamps = ticks.round(-3 if spelling == "excel days" else 0).astype("datetime64[us]")
    if len(wrong):
        raise DataError(f"{where} holds dates as {spelling}, but {wrong[0]:.15g} is not one.")
    return pd.Series(stamps, index=values.index, name=values.name)


def _stated(values: pd.Series, where: str = "") -> np.ndarray:
    numbers = to_numbers(values, where)
    return np.where(np.isin(numbers, NO_DATE), np.nan, numbers)


def _from_digits(numbers: np.ndarray, layout: str) -> pd.DatetimeIndex:
    text = pd.Index(numbers.astype(np.int64).astype(str)).where(numbers % 1 == 0)
    return pd.to_datetime(text, format=layout, errors="coerce").as_unit("us")
