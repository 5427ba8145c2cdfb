"""Values that are filled in or changed after their row arrives. The newest rows have not got them yet."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr

from relpfn.data.columns import to_numbers
from relpfn.data.dates import ALWAYS, DAY
from relpfn.data.known.name_hints import STATE, hints

SAMPLE, STRETCHES = 16_384, 16
SMALLEST_WINDOW = 8
NEIGHBOURS = 3  # windows next to the newest, which may still be filling up too
LONGEST_WAIT = 400 * DAY  # what has been absent for longer was discontinued
CHANCE, CHANCE_IF_NAMED = 1e-5, 2e-3
RAREST, MAX_LEVELS = 0.03, 8


def changes_after_arrival(df: pd.DataFrame, times: np.ndarray, end: int) -> dict[str, str]:
    """The columns in which something common all along is missing from the newest rows, with the evidence.

    A trend or a season does not count: the newest rows must have far less of it than any earlier stretch had.
    """
    found: dict[str, str] = {}
    for rows, largest in _samples(times, end) if len(df.columns) else ():
        sample, largest = df.iloc[rows], min(largest, int((times[rows] > end - LONGEST_WAIT).sum()))
        for column in (column for column in df if column not in found):
            chance = CHANCE_IF_NAMED if hints(column, STATE) else CHANCE
            for trait, holds, remainder in _traits(sample[column]):
                shares = _collapse(holds, remainder, largest, chance)
                if shares and not _tells_the_time(sample[column]):
                    found[column] = (
                        f"it is {trait} in {shares[0]:.0%} of the newest rows and {shares[1]:.0%} of the rest"
                    )
                    break
    return found


def _samples(times: np.ndarray, end: int) -> Iterator[tuple[np.ndarray, int]]:
    """Rows, newest first, and the largest window that they allow.

    A large table is seen twice: thinly throughout, and in unbroken stretches that show a short wait.
    """
    rng, rows = np.random.default_rng(0), np.flatnonzero((times > ALWAYS) & (times < end))

    def newest_first(chosen: np.ndarray) -> np.ndarray:
        shuffled = rng.permutation(chosen)  # rows of one moment may be sorted by some column
        return shuffled[np.argsort(-times[shuffled], kind="stable")]

    if len(rows) <= 2 * SAMPLE:
        yield newest_first(rows), len(rows)
        return
    yield newest_first(rng.choice(rows, SAMPLE, replace=False)), SAMPLE
    rows, length = rows[np.argsort(times[rows])], SAMPLE // STRETCHES
    stops = np.linspace(length, len(rows), STRETCHES).astype(int)
    yield newest_first(np.concatenate([rows[stop - length : stop] for stop in stops])), length


def _tells_the_time(values: pd.Series) -> bool:
    """Whether values in time order change only now and then, as a row's own year does."""
    return bool(np.count_nonzero(np.diff(pd.factorize(values)[0])) <= 3 + len(values) // 200 and values.notna().all())


def _traits(values: pd.Series) -> Iterator[tuple[str, np.ndarray, float]]:
    """What a row may have that it did not have when it arrived, and how little of it must remain to show that."""
    filled = values.notna().to_numpy()
    yield "filled", filled, 0.5
    if values.dtype.kind in "iufm":
        numbers = to_numbers(values, "")
        levels, counts = np.unique(numbers[filled], return_counts=True)
        if len(levels) > MAX_LEVELS:
            middle, commonest = np.nanmedian(numbers), levels[counts.argmax()]
            yield f"over {middle:g}", numbers > middle, 0.25
            if counts.max() > len(numbers) / 5:
                yield f"other than {commonest:g}", filled & (numbers != commonest), 0.25
            return
    codes, labels = pd.factorize(values)
    for code in np.argsort(-np.bincount(codes[filled]))[:MAX_LEVELS]:
        yield repr(labels[[code]].tolist()[0]), codes == code, 0.25


def _collapse(holds: np.ndarray, remainder: float, largest: int, chance: float) -> tuple[float, float] | None:
    """A trait's share in the newest rows and before them, if it has collapsed."""
    so_far = np.append(0, np.cumsum(holds))
    size = SMALLEST_WINDOW
    while size <= largest and size * (NEIGHBOURS + 5) <= len(holds):
        # Leave out the oldest rows where there are plenty, since the column may not have existed then.
        windows = max(NEIGHBOURS + 5, int(0.7 * len(holds)) // size)
        newest, usual = so_far[size], so_far[windows * size] / windows
        if newest < remainder * usual:
            earlier = np.diff(so_far[(1 + NEIGHBOURS) * size : windows * size + 1 : size])
            share = earlier.mean() / size
            clumping = max(1.0, earlier.var() / (size * share * (1 - share) + 1))  # rows in a burst count as fewer
            unlikely = bdtr(newest // clumping, round(size / clumping), share) < chance
            if unlikely and share >= RAREST and newest < remainder * earlier.min():
                return newest / size, share
        size += size // 2
    return None
