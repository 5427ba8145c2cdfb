"""A row's other dates: set once when they happen, promised in advance, or overwritten again and again.

Hiding a date until it has passed is safe only for the first kind. For the last it is the leak itself, because
"missing" then means "will come back".
"""

import numpy as np
from scipy.special import bdtrc

from relpfn.data.dates import ALWAYS, DAY, NEVER
from relpfn.data.known.findings import Finding
from relpfn.data.known.name_hints import HAPPENED, PROMISED, REWRITTEN, hints

SAMPLE = 100_000
MINUTE = DAY // 1440
PASSED = Finding("later", "nothing shows that it is promised or overwritten")


def judge_date(name: str, dates: np.ndarray, born: np.ndarray, end: int) -> Finding:
    """`dates` are a column's ticks, `born` its rows' own times, and `end` is where the database ends."""
    rows = np.flatnonzero((born > ALWAYS) & (born < end))
    rows = rows[:: len(rows) // SAMPLE + 1]
    rows = rows[np.argsort(born[rows], kind="stable")]
    dates, born = dates[rows], born[rows]
    filled = dates != NEVER
    if not (dates[filled] > born[filled]).any():
        return Finding("later", "it never comes after its row")
    if _is_promised(name, dates, born, end):
        return Finding("planned", f"it lies past the end of the data in {(dates[filled] >= end).sum()} rows")
    if share := _piles_up(dates, born, end):
        return Finding("unknown", f"it is overwritten: {share:.0%} of the older rows have one of the very latest dates")
    if _is_never_awaited(dates, born, end):
        return Finding("unknown", "it is overwritten: it comes after its row, yet even the newest rows have one")
    if hints(name, REWRITTEN) and (dates[filled] > born[filled] + MINUTE).mean() > 0.01:
        return Finding("unknown", "it comes after its row, and is named like a date that is overwritten")
    return PASSED


def _is_promised(name: str, dates: np.ndarray, born: np.ndarray, end: int) -> bool:
    filled, named = dates != NEVER, hints(name, PROMISED)
    if not named and (hints(name, HAPPENED | REWRITTEN) or filled.mean() < 0.9):
        return False
    ahead, lead, age = dates[filled] >= end, (dates - born)[filled], (end - born)[filled]
    if ahead.sum() < (1 if named else 3) or len(lead) < (3 if named else 30) or (lead < -DAY).mean() > 0.05:
        return False
    oldest, _, newest = np.array_split(np.arange(len(lead)), 3)
    if not named and age[newest].mean() > age[oldest].mean() / 2:  # no rows are new enough to show it
        return False
    # A date that is renewed lies further from its row, the older the row is.
    if lead[oldest].mean() - lead[newest].mean() > 0.2 * (age[oldest].mean() - age[newest].mean()):
        return False
    if ahead.sum() < 0.5 * _share_longer(lead[oldest], age).sum():
        return False
    # An export that was cut by the rows' own dates also has real events past its end. Those keep no round hours, and
    # some never happened.
    hour = 60 * MINUTE
    is_round = ((lead % hour == 0) | (dates[filled] % hour == 0)).mean() > 0.95
    return bool(named or is_round or filled.all())


def _piles_up(dates: np.ndarray, born: np.ndarray, end: int) -> float:
    """The share of the older rows whose date is in the data's last twentieth or beyond, if that is far too many."""
    span = end - born[len(born) // 50]
    older = dates[(born < end - span // 2) & (dates != NEVER)]
    latest = int((older >= end - span // 20).sum())
    before = int(((older >= end - span // 2) & (older < end - span // 20)).sum())
    even = 0.1  # the last twentieth's share of the newer half
    too_many = latest > 3 * even * (latest + before) and bdtrc(latest - 1, latest + before, 2 * even) < 1e-3
    return latest / len(older) if too_many else 0.0


def _is_never_awaited(dates: np.ndarray, born: np.ndarray, end: int) -> bool:
    """If a date is set once, some time after its row, then the newest rows must still be waiting for it."""
    older = slice(len(dates) // 2 + 1)
    lead = np.where(dates[older] == NEVER, NEVER, dates[older] - born[older])
    waiting = _share_longer(lead, end - born)
    never = (lead == NEVER).mean()
    newest = waiting - never >= 0.5 * (waiting.max() - never)
    expected, seen = waiting[newest].sum(), (dates[newest] >= end + DAY).sum()
    return bool((waiting - never)[newest].sum() >= 8 and seen < 0.25 * expected)


def _share_longer(leads: np.ndarray, ages: np.ndarray) -> np.ndarray:
    """For each age, the share of `leads` that are longer by over a day."""
    return 1 - np.searchsorted(np.sort(leads), ages + DAY, "right") / len(leads)
