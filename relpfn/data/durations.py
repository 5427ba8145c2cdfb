"""Lengths of time, as people write them. Months and years follow the calendar."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from relpfn.data.dates import DAY

MICROSECOND = pd.Timedelta(microseconds=1)
MONTHS_IN = {"months?|mos?|mon": 1, "quarters?|qs|qe?": 3, "years?|yrs?|ys|ye?": 12}
ISO_CALENDAR = re.compile(r"P(?:(?P<years>\d+)Y)?(?:(?P<months>\d+)M)?(?P<rest>\d+[WD].*|T.*)?")
CALENDAR_PART = re.compile(rf"\s*(\d+)\s*({'|'.join(MONTHS_IN)}|(?-i:MS|ME))(?![a-z])[\s,]*", re.IGNORECASE)
MINUTES_OR_MONTHS = re.compile(r"\d\s*m(?![a-z])", re.IGNORECASE)
LONGEST = 1000 * 365 * DAY


@dataclass(frozen=True)
class Duration:
    """Add it to ticks, or take it from them. A day that the month lacks becomes its last: 31 March + 1 month."""

    months: int = 0
    ticks: int = 0

    __array_ufunc__ = None  # so that `array + duration` comes here

    @property
    def about(self) -> int:
        """Its length in ticks, with months of average length."""
        return self.months * (DAY * 1461 // 48) + self.ticks

    def __mul__(self, times: int) -> "Duration":
        return Duration(self.months * times, self.ticks * times)

    def __radd__(self, moments: Any) -> np.ndarray:
        moments = np.asarray(moments, np.int64)
        if self.months:
            dates = pd.DatetimeIndex(moments.ravel().view("datetime64[us]")) + pd.DateOffset(months=self.months)
            moments = dates.as_unit("us").asi8.reshape(moments.shape)
        return moments + self.ticks

    def __rsub__(self, moments: Any) -> np.ndarray:
        return moments + self * -1

    def __str__(self) -> str:
        days, rest = divmod(self.ticks, DAY)
        counts = {"month": self.months, "day": days}
        for unit, length in (("hour", DAY // 24), ("minute", 60_000_000), ("second", 1_000_000), ("microsecond", 1)):
            counts[unit], rest = divmod(rest, length)
        return " ".join(f"{count} {unit}{'' if count == 1 else 's'}" for unit, count in counts.items() if count)


def as_duration(value: object, what: str) -> Duration:
    """A positive length of time.

    >>> [str(as_duration(text, "length")) for text in ("P1Y", "3MS", "2 weeks", "1 month 36h")]
    ['12 months', '3 months', '14 days', '1 month 1 day 12 hours']
    """
    if isinstance(value, str) and not value.strip().startswith("P") and MINUTES_OR_MONTHS.search(value):
        raise ValueError(f"{what}, {value!r}, could mean minutes or months. Write the word, as in '3 months'.")
    try:
        duration = _read(value)
    except (ValueError, OverflowError):
        duration = None
    if duration is None or duration.ticks < 0 or not 0 < duration.about <= LONGEST:
        raise ValueError(f"{what} must be a positive length of time, such as '90 days' or '3 months': {value!r}")
    return duration


def _read(value: Any) -> Duration | None:
    if isinstance(value, Duration):
        return value
    if isinstance(value, timedelta | np.timedelta64 | pd.offsets.Tick):
        return Duration(ticks=_ticks(value))
    if type(value) is pd.DateOffset:
        parts = {unit: count * value.n for unit, count in value.kwds.items()}
        months = 12 * parts.pop("years", 0) + parts.pop("months", 0)
        return Duration(months, _ticks(timedelta(**parts)))
    if isinstance(value, pd.offsets.BaseOffset):
        value = f"{value.n}{value.rule_code.split('-')[0]}"
    if not isinstance(value, str):  # a bare number would be read as nanoseconds
        return None
    text = value.strip()
    if iso := ISO_CALENDAR.fullmatch(text):
        months = 12 * int(iso["years"] or 0) + int(iso["months"] or 0)
        return Duration(months, _ticks("P" + iso["rest"]) if iso["rest"] else 0)
    months = 0
    while part := CALENDAR_PART.match(text):
        each = next((size for names, size in MONTHS_IN.items() if re.fullmatch(names, part[2].lower())), 1)
        months, text = months + int(part[1]) * each, text[part.end() :]
    if not text:
        return Duration(months)
    if re.fullmatch(r"[\d.]+", text):
        return None
    text = re.sub(r"(?i)(?<![a-z])w(eeks?)?(?![a-z])", "W", text)
    return Duration(months, _ticks(re.sub(r"(?i)(?<![a-z])d(ays?)?(?![a-z])", "D", text)))


def _ticks(length: object) -> int:
    return int(pd.Timedelta(length) // MICROSECOND)
