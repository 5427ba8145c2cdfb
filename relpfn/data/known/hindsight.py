"""Overwritten columns show in the values: they match a row's history as it is now, and not as it once was."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from relpfn.data.association import as_target, explained, rank_correlations
from relpfn.data.dates import ALWAYS, DAY, NEVER
from relpfn.data.known.name_hints import STATE, hints
from relpfn.data.known.row_times import RowsBelow, events_below

if TYPE_CHECKING:
    from relpfn.data.database import Database

MAX_ENTITIES, MAX_EVENTS = 3000, 150_000
FEWEST_ENTITIES = 40
FEWEST_EXCEPTIONS = 8  # rows that differ from a column's commonest value
# Shares of a column's unexplained variance that the end of the data removes
SLIGHT, GAIN, CLEAR, BEYOND_FORETELLING = 0.14, 0.2, 0.6, 0.75
EXACT = 0.002  # one minus a rank correlation
FEW_STATES, MANY_EVENTS = 6, 10
NARROW = 20  # suspects or columns. With more, fewer rows are looked at, and a table is summarised only as a child
WIDE_SAMPLE = 800


class Suspect(NamedTuple):
    """A column with a value for each row of the table under test. Dates and categories are given as numbers."""

    values: np.ndarray
    is_category: bool = False
    known: np.ndarray | None = None  # when each value's own row arrived, if that is another table's


class Fit(NamedTuple):
    share: float
    feature: str
    rows: int


class Gain(NamedTuple):
    """How much better the history explains a column now than it did."""

    then: Fit
    now: Fit

    @property
    def share(self) -> float:
        return (self.now.share - self.then.share) / (1.02 - self.then.share)

    @property
    def evidence(self) -> str:
        then = max(self.then.share, 0)
        return f"it is overwritten: {self.now.feature} explains {self.now.share:.0%} of it now, and {then:.0%} earlier"

    def exceeds(self, limit: float, noise: float = 4) -> bool:
        return self.share > max(limit, noise / min(self.then.rows, self.now.rows) ** 0.5)


Fitter = Callable[[Mapping[str, Suspect]], dict[str, Fit]]


def _proof(same_rows: Gain | None, young: Gain | None, very_young: Gain | None, named: bool) -> Gain | None:
    """The gain that shows a column to be overwritten, if one does.

    A longer history of the same rows also explains an honest column better, if that column foretells much. But then
    today's young rows are explained no better than the young of an earlier day. Those also give away short-lived rows,
    which were all settled by midway.
    """
    if same_rows and same_rows.exceeds(BEYOND_FORETELLING):
        return same_rows
    # Young rows that are explained much worse than before have changed in other ways, and acquit nothing.
    acquitted = (
        young and not young.exceeds(SLIGHT, noise=2.5) and not Gain(young.now, young.then).exceeds(SLIGHT, noise=2.5)
    )
    if same_rows and same_rows.exceeds(SLIGHT if named else GAIN) and not acquitted:
        return same_rows
    for gain in (young, very_young):
        seconded = gain and (gain.now.share - gain.then.share > GAIN or (same_rows and same_rows.exceeds(SLIGHT)))
        if gain and seconded and gain.exceeds(CLEAR):
            return gain
    return None


def _gains(suspects: Mapping[str, Suspect], fit_then: Fitter, fit_now: Fitter) -> dict[str, Gain]:
    now = fit_now(suspects)
    # What the history does not explain now has gained nothing, and most columns are like that.
    explicable = {name: suspects[name] for name, fit in now.items() if fit.share > SLIGHT}
    gains = {name: Gain(fit, fit) for name, fit in now.items() if name not in explicable}
    then = fit_then(explicable) if explicable else {}
    return gains | {name: Gain(fit, now[name]) for name, fit in then.items()}


class Hindsight:
    """The dated rows below one table, and what they say about its columns."""

    def __init__(self, db: "Database", name: str, without: str | None = None) -> None:
        self.db, self.name, self.size = db, name, len(db.tables[name].df)
        self.events = [events for events in events_below(db, name) if events.table != without]
        self.born, self.end = db.first_seen(name), db.end_of()

    def overwritten(self, suspects: Mapping[str, Suspect]) -> dict[str, str]:
        """The suspects that know the future, with the evidence."""
        times, ages = self._pooled
        if not suspects or (ages > 0).sum() < max(FEWEST_ENTITIES, len(ages) / 100):  # they arrive with their row
            return {}
        midway, span = int(np.quantile(times, 0.6)), self.end - int(np.quantile(times, 0.05))
        ageing = [self._compare_active(suspects, events, midway, span) for events in self._populations()]
        young = self._compare_young(suspects, span // 2, span // 3)
        short_life = int(np.clip(2 * np.quantile(ages, 0.75), span // 50, span // 3))
        very_young = self._compare_young(suspects, short_life, max(short_life, span // 4))
        found = {}
        for name in suspects:
            same_rows = max((gains[name] for gains in ageing if name in gains), key=lambda g: g.share, default=None)
            if proof := _proof(same_rows, young.get(name), very_young.get(name), hints(name, STATE)):
                found[name] = proof.evidence
        subtle = self._copies(suspects, midway) | self._marks_of_leaving(suspects, midway)
        return subtle | found

    def follows_last_event(self, dates: np.ndarray) -> str | None:
        """Evidence that these ticks are a fixed time after each row's last event, or move on with it."""
        if not self.events:
            return None
        rows = self._sample(dates != NEVER)
        for events, (table, seen, groups) in zip(self.events, self._histories(rows, NEVER), strict=True):
            times = self.db.stamps[table][seen] / DAY
            first, last = groups.first(times), groups.last(times)
            delays = (dates[rows] / DAY - last)[last > first + 2]
            if len(delays) >= FEWEST_ENTITIES // 2 and (np.abs(delays - np.median(delays)) <= 1).mean() > 0.8:
                return f"it is overwritten: it follows the last of {table}"
            # Had it been set once, then rows that have long been active would have had events since.
            start, recently = np.quantile(self._pooled[0], [0.7, 0.9]) / DAY if len(self._pooled[0]) else (0, 0)
            veterans = (self.born[rows] / DAY < start) & (last > recently)
            moved_on = (dates[rows] / DAY >= last - 1)[veterans]
            if (
                len(moved_on) >= FEWEST_ENTITIES // 2
                and moved_on.mean() > 0.95
                and self.is_set_while_active(dates, [events])
            ):
                return f"it is overwritten: rows that are still active have it, yet none of {table} comes after it"
        return None

    def is_set_while_active(self, dates: np.ndarray, events: list[RowsBelow] | None = None) -> bool:
        """Whether the rows with the very latest events have the date. One that ends a row's life, they do not."""
        times = self._pooled[0]
        if not len(times):
            return False
        active = self._with_events(events or self.events, int(np.quantile(times, 0.95)), self.end)
        return bool(active.any() and (dates[active] != NEVER).mean() > 0.9)

    def _copies(self, suspects: Mapping[str, Suspect], midway: int) -> dict[str, str]:
        """Running totals at a steady pace, such as a product's sales. Bins explain them well at any time."""
        rows = self._sample(self._with_events(self.events, ALWAYS, midway))[:WIDE_SAMPLE]
        numbers = {name: one.values[rows] for name, one in suspects.items() if not one.is_category}
        numbers = {name: values for name, values in numbers.items() if len(pd.unique(values)) > 2 * FEW_STATES}
        # Where a row has few events, it may be they that copy it: the payments of an order add up to its amount.
        if len(rows) < FEWEST_ENTITIES // 2 or not numbers or np.median(self._event_counts[rows]) < MANY_EVENTS:
            return {}

        def disagreement(moment: int) -> tuple[tuple[str, ...], np.ndarray]:
            names, summaries = zip(*self._summaries(rows, moment), strict=True)
            return names, 1 - np.abs(rank_correlations(list(numbers.values()), summaries))

        summaries, now = disagreement(self.end)
        if not (now < EXACT).any():
            return {}
        _, then = disagreement(midway)
        return {
            name: f"it is overwritten: it is in the order of {summaries[gaps.argmin()]} as that stands now"
            for name, gaps, earlier in zip(numbers, now, then.min(axis=1), strict=True)
            if gaps.min() < EXACT and earlier > 10 * gaps.min() + EXACT / 10
        }

    def _marks_of_leaving(self, suspects: Mapping[str, Suspect], midway: int) -> dict[str, str]:
        """A value that only some leavers get explains little, but no row that is still active has it."""
        lately = self.end - int(np.quantile(self._pooled[0], 0.9))
        now, then = (self._with_events(self.events, moment - lately, moment) for moment in (self.end, midway))
        found = {}
        for name, (values, _, arrived) in suspects.items():
            levels = pd.unique(values[then])
            if arrived is not None or len(levels) > FEW_STATES:
                continue
            for level in levels:
                marked = np.isnan(values) if np.isnan(level) else values == level
                expected = marked[then].mean() * now.sum()
                is_common = marked[then].mean() > 0.03 and expected > 1.5 * FEWEST_EXCEPTIONS
                if not is_common or marked[now].sum() > expected / 20:
                    continue
                # A cohort dies out too, but its members all arrived together.
                earliest, latest = np.quantile(self.born[marked], [0.05, 0.95])
                older, younger = np.quantile(self.born[then], [0.25, 0.75])
                if earliest < older and latest > younger:
                    found[name] = (
                        f"it is overwritten: {marked[then].mean():.0%} of the rows that were active midway have "
                        "a value that today's active rows lack"
                    )
        return found

    def _populations(self) -> list[list[RowsBelow]]:
        """Whose activity picks the rows to look at: any table's, and the largest table's."""
        largest = max(self.events, key=lambda events: np.count_nonzero(events.owners >= 0))
        return [self.events, [largest]] if len(self.events) > 1 else [self.events]

    def _compare_active(
        self, suspects: Mapping[str, Suspect], events: list[RowsBelow], midway: int, span: int
    ) -> dict[str, Gain]:
        active = self._with_events(events, midway - span // 4, midway)
        rows = self._sample(
            active if active.sum() >= 10 * FEWEST_ENTITIES else self._with_events(events, ALWAYS, midway)
        )
        return _gains(suspects, *(partial(self._best_fits, rows, moment, midway) for moment in (midway, self.end)))

    def _compare_young(self, suspects: Mapping[str, Suspect], youth: int, interval: int) -> dict[str, Gain]:
        def fits(moment: int, chosen: Mapping[str, Suspect]) -> dict[str, Fit]:
            rows = self._sample((self.born >= moment - youth) & (self.born < moment))
            return self._best_fits(rows, moment, moment, chosen)

        return _gains(suspects, partial(fits, self.end - interval), partial(fits, self.end))

    @cached_property
    def _pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """A sample of all the events' times, and of their owners' ages at those times."""
        step = sum(len(owners) for _, owners in self.events) // 20_000 + 1
        times, ages = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for table, owners in self.events:
            moments, owners = self.db.times[table][::step], owners[::step]
            real = (owners >= 0) & (moments < self.end)
            times.append(moments[real])
            ages.append(moments[real] - self.born[owners[real]].clip(max=moments[real]))
        return np.concatenate(times), np.concatenate(ages)

    @cached_property
    def _event_counts(self) -> np.ndarray:
        return np.sum([np.bincount(owners + 1, minlength=self.size + 1)[1:] for _, owners in self.events], axis=0)

    def _with_events(self, events: list[RowsBelow], start: int, stop: int) -> np.ndarray:
        found = np.zeros(self.size + 1, bool)
        for table, owners in events:
            found[owners[(self.db.times[table] >= start) & (self.db.times[table] < stop)]] = True
        return found[:-1]

    def _sample(self, chosen: np.ndarray) -> np.ndarray:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(chosen))[:MAX_ENTITIES]
        affordable = np.searchsorted(np.cumsum(self._event_counts[rows]), MAX_EVENTS)
        return rows[: max(affordable, 8 * FEWEST_ENTITIES)]

    def _best_fits(self, rows: np.ndarray, moment: int, known: int, suspects: Mapping[str, Suspect]) -> dict[str, Fit]:
        """For each suspect, the one summary of the rows' history before `moment` that explains it best."""
        if len(rows) < FEWEST_ENTITIES:
            return {}
        rows, targets = rows[:WIDE_SAMPLE] if len(suspects) > NARROW else rows, {}
        for name, (values, is_category, arrived) in suspects.items():
            values = values[rows] if arrived is None else np.where(arrived[rows] < known, values[rows], np.nan)
            if len(values) - np.unique(values, return_counts=True)[1].max() >= FEWEST_EXCEPTIONS:
                targets[name] = as_target(values, is_category)
        if not targets:
            return {}
        names, features = zip(*self._summaries(rows, moment), strict=True)
        shares = explained(np.array(features, float), list(targets.values()), int(np.clip(len(rows) // 15, 4, 24)))
        return {
            name: Fit(fits.max(), names[fits.argmax()], len(rows)) for name, fits in zip(targets, shares.T, strict=True)
        }

    def _histories(self, rows: np.ndarray, moment: int) -> Iterator[tuple[str, np.ndarray, "_Groups"]]:
        """For each table of events: those that these rows had before `moment`."""
        slot = np.full(self.size + 1, -1, np.int16)
        slot[rows] = np.arange(len(rows))
        for table, owners in self.events:
            owner, times = slot[owners], self.db.times[table]
            seen = np.flatnonzero(owner >= 0)
            seen = seen[times[seen] < moment]
            seen = seen[np.lexsort((times[seen], owner[seen]))]
            yield table, seen, _Groups(owner[seen].astype(np.int64), len(rows))

    def _summaries(self, rows: np.ndarray, moment: int) -> Iterator[tuple[str, np.ndarray]]:
        yield "its age", self.born[rows]
        span = np.ptp(np.quantile(self._pooled[0], [0.05, 1]))
        latest, total = np.full(len(rows), np.nan), np.zeros(len(rows))
        for table, seen, groups in self._histories(rows, moment):
            age = (moment - self.db.times[table][seen]) / DAY
            yield f"the number of {table}", groups.counts
            yield f"the first of {table}", groups.first(age)
            yield f"the last of {table}", groups.last(age)
            yield f"the time until the last of {table}", np.floor((moment - self.born[rows]) / DAY - groups.last(age))
            for days in (30, 90, 365, int(span / DAY / 5)):
                yield f"the number of {table} in {days} days", groups.sum(age < days)
            latest, total = np.fmin(latest, groups.last(age)), total + groups.counts
            cells = self.db.known.cells(table)
            columns = [column for column, kind in cells.kinds.items() if kind != "date"]
            if len(columns) <= NARROW or self.name in self.db.tables[table].foreign_keys.values():
                for wording, column, values in cells.summaries(columns, seen, groups.owner, len(rows), age < 365):
                    yield wording.format(f"{table}.{column}"), values
        yield "the last event", latest
        yield "the number of events", total


class _Groups:
    """Dated rows sorted by owner, and then by time."""

    def __init__(self, owner: np.ndarray, owners: int) -> None:
        self.owner, self.counts = owner, np.bincount(owner, minlength=owners)
        self.filled = np.flatnonzero(self.counts)
        self.stops = np.cumsum(self.counts)[self.filled]

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner, values, len(self.counts))

    def first(self, values: np.ndarray) -> np.ndarray:
        return self._spread(values[self.stops - self.counts[self.filled]])

    def last(self, values: np.ndarray) -> np.ndarray:
        return self._spread(values[self.stops - 1])

    def _spread(self, values: np.ndarray) -> np.ndarray:
        out = np.full(len(self.counts), np.nan)
        out[self.filled] = values
        return out
