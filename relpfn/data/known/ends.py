"""Where the data really ends. A few stray or planned dates after that do not move it."""

import numpy as np

from relpfn.data.dates import ALWAYS, NEVER

FEWEST_ROWS = 20  # below it, nothing says what is usual
STRAY_SHARE = 0.03  # of the rows, at most
STRAY_SLOWNESS = 4  # strays take this many times longer than as many rows ever did in the newer half of the data
SPARSE = 10  # strays lie this many usual gaps apart, on average


def sorted_moments(times: np.ndarray) -> np.ndarray:
    return np.sort(times[(times > ALWAYS) & (times < NEVER)])


def real_end(moments: np.ndarray) -> int:
    """The first tick about which these sorted moments say nothing."""
    if len(moments) >= FEWEST_ROWS:
        spare = max(1, int(len(moments) * STRAY_SHARE))
        body, tail = moments[len(moments) // 2 : -spare], moments[-spare - 1 :]
        if body[-1] > body[0]:
            moments = _without_sparse_rows(_before_first_leap(tail, body), body)
    return int(moments[-1]) + 1 if len(moments) else ALWAYS + 1


def longest_quiet(moments: np.ndarray) -> int:
    """The longest time without a row in the newer half of these sorted moments."""
    return int(np.diff(moments[len(moments) // 2 :]).max(initial=0))


def _before_first_leap(tail: np.ndarray, body: np.ndarray) -> np.ndarray:
    leaps = np.flatnonzero(np.diff(tail) > STRAY_SLOWNESS * np.diff(body).max())
    # The rows after a pause are real if they come at the usual pace, and there are enough of them to show it.
    for leap in leaps:
        after = tail[leap + 1 :]
        if len(after) < FEWEST_ROWS or not np.median(np.diff(np.unique(after), append=after[-1])) > 0:
            return tail[: leap + 1]
        if after[-1] - after[0] > STRAY_SLOWNESS * _longest_time_for(len(after), body):
            return tail[: leap + 1]
        if tail[leap + 1] - tail[leap] > (body[-1] - body[0]) / 2:  # such as a batch of rows with a mistyped year
            return tail[: leap + 1]
    return tail


def _without_sparse_rows(tail: np.ndarray, body: np.ndarray) -> np.ndarray:
    usual_gap = (body[-1] - body[0]) / len(body)
    durations = tail[-1] - tail[::-1]  # of the last 0, 1, 2, ... rows
    strays = int(np.argmax(durations - SPARSE * usual_gap * np.arange(len(tail))))
    if strays and durations[strays] > STRAY_SLOWNESS * _longest_time_for(strays, body):
        return tail[:-strays]
    return tail


def _longest_time_for(rows: int, body: np.ndarray) -> int:
    return int((body[rows:] - body[:-rows]).max())
