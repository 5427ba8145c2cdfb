"""Features of time: the calendar of a moment, and the rhythm of a history."""

from collections.abc import Iterable, Iterator

import numpy as np

from relpfn.data.dates import DAY, NEVER
from relpfn.features.feature import Feature
from relpfn.features.history import History, take

CYCLES = ("hour", "weekday", "day_of_month", "day_of_year")
THURSDAY = 3  # 1 January 1970, where Monday is 0


def calendar(subject: str, ticks: np.ndarray, cycles: Iterable[str] = CYCLES) -> Iterator[Feature]:
    """Where moments fall in the day, week, month and year. Moments with a zone are taken in UTC."""
    missing = ticks == NEVER
    days = (np.where(missing, 0, ticks) // DAY).astype("datetime64[D]")
    for cycle in cycles:
        if cycle == "hour":
            place = ticks % DAY * (24 / DAY)
        elif cycle == "weekday":
            place = weekday(ticks)
        else:
            start = days.astype("datetime64[M]" if cycle == "day_of_month" else "datetime64[Y]")
            place = (days - start).astype(np.int64) + 1
        yield Feature(f"{cycle}({subject})", np.where(missing, np.nan, place))


def weekday(ticks: np.ndarray) -> np.ndarray:
    return (ticks // DAY + THURSDAY) % 7


def repeated_cycles(cutoffs: np.ndarray) -> list[str]:
    """The cycles that training cutoffs go round several times. Any other would only tell one cutoff from the next."""
    moments = np.unique(cutoffs)
    days = np.unique(moments // DAY)
    span = np.ptp(days) if len(days) else 0
    repeated = {
        "hour": len(moments) >= 20 and len(np.unique(moments % DAY)) > 1,
        "weekday": len(days) >= 20 or (len(days) >= 10 and span < 2 * len(days)),
        "day_of_month": len(days) >= 60,
        "day_of_year": span > 400 and len(days) >= 6,
    }
    return [cycle for cycle in CYCLES if repeated[cycle]]


def days_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """NaN where either is missing."""
    return np.where((start == NEVER) | (end == NEVER), np.nan, (end - start) / DAY)


def rhythm(history: History, path: str, detailed: bool) -> Iterator[Feature]:
    last, first = history.days_since(history.stop - 1), history.days_since(history.start)
    yield Feature(f"days_since_last({path})", last)
    yield Feature(f"days_since_first({path})", first)
    if not detailed:
        return
    # Rows with one timestamp are one visit: the lines of an invoice, say.
    new = np.ones(len(history.times), bool)
    new[1:] = (history.times[1:] != history.times[:-1]) | (history.owner[1:] != history.owner[:-1])
    number = np.append(0, np.cumsum(new))
    visits = number[history.stop] - number[history.start]
    gap = (first - last) / np.where(visits > 1, visits - 1, np.nan)
    before_last = take(np.flatnonzero(new), number[history.stop] - 1, 0) - 1
    yield Feature(f"distinct_times({path})", visits.astype(float))
    yield Feature(f"days_since_second_last({path})", history.days_since(before_last))
    yield Feature(f"mean_gap({path})", gap)
    yield Feature(f"gaps_since_last({path})", last / gap)
    yield Feature(f"times_per_day({path})", visits / np.where(first > 0, first, np.nan))
