"""Which column says when each row came to exist. Where no choice is safe, that is a question."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from relpfn.data.dates import DAY, NEVER, YEAR, to_ticks
from relpfn.data.infer import Stated
from relpfn.data.known.name_hints import BIRTH, HAPPENED, MOMENT, PERIOD, PROMISED, RECORDED, REWRITTEN, STARTED, hints
from relpfn.data.table import DataError

Links = Mapping[str, Mapping[str, np.ndarray]]
SAMPLE = 50_000
GAPPY = 0.2  # the share of missing dates from which a column seems to be filled in later
AFTERWARDS = HAPPENED | PROMISED | REWRITTEN


def infer_time_columns(frames: Mapping[str, pd.DataFrame], entries: Stated, links: Links) -> dict[str, str | None]:
    """The time column of each table whose entry states none."""
    open_tables = [name for name in frames if "time_column" not in entries[name]]
    if not open_tables:
        return {}
    dates = _Dates(frames, entries, links)
    return {name: _choose(name, dates) for name in open_tables}


class _Dates:
    """Each table's dates that might be its time, and how they lie beside those of its parents and children."""

    def __init__(self, frames: Mapping[str, pd.DataFrame], entries: Stated, links: Links) -> None:
        self.frames, self.entries, self.links = frames, entries, links
        self.ticks = {
            name: {
                column: to_ticks(df[column])
                for column in self.columns(name)
                if df[column].dtype.kind == "M" and df[column].first_valid_index() is not None
            }
            for name, df in frames.items()
        }

    def columns(self, name: str) -> list[str]:
        entry = self.entries[name]
        if entry.get("time_column"):
            return [entry["time_column"]]
        taken = {entry["primary_key"], *entry["foreign_keys"], *entry.get("ignore", ()), *entry.get("planned", ())}
        return [column for column in self.frames[name] if column not in taken and not hints(column, BIRTH)]

    def sample(self, name: str) -> slice:
        return slice(None, None, len(self.frames[name]) // SAMPLE + 1)

    def parents(self, name: str) -> dict[str, str]:
        return {key: parent for key, parent in self.entries[name]["foreign_keys"].items() if parent != name}

    def beside_children(self, name: str, column: str) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each dated child table: its rows' latest complete dates, and their parents' `column`."""
        pairs = []
        for child, df in self.frames.items():
            if child in self.parents(name).values() and len(df) < len(self.frames[name]):
                continue  # a customer that points at its last order is still the order's parent
            complete = [ticks for ticks in self.ticks[child].values() if not _is_gappy(ticks)]
            for key in (key for key, parent in self.parents(child).items() if parent == name and complete):
                rows = self.sample(child)
                own = np.max([ticks[rows] for ticks in complete], axis=0)
                above = np.append(self.ticks[name][column], NEVER)[self.links[child][key][rows]]
                both = (own != NEVER) & (above != NEVER)
                if both.any():
                    pairs.append((own[both], above[both]))
        return pairs

    def is_a_parents(self, name: str, column: str, spread: np.ndarray) -> bool:
        """Whether the date belongs to a parent, and not to these rows. `spread` is the range of each row's dates."""
        for key, parent in self.parents(name).items():
            linked = self.links[name][key] >= 0
            own, link = self.ticks[name][column][linked], self.links[name][key][linked]
            if not len(link):
                continue
            shared = np.full(len(self.frames[parent]), NEVER)
            shared[link] = own
            parents = np.count_nonzero(shared != NEVER)
            is_soon = np.median(spread[linked]) < 0.15 * np.ptp(np.quantile(own, [0.05, 0.75]))
            if parents > 0.9 * len(shared) and (is_soon or parents == 1):
                continue  # every order has such rows, and at once: they are parts of it
            copies = [*self.ticks[parent].values(), *([shared] if len(link) > 2 * parents else [])]
            if any((ticks[link] // DAY == own // DAY).mean() > 0.98 for ticks in copies):
                return True
        return False


def _choose(name: str, dates: _Dates) -> str | None:
    ticks, is_child = dates.ticks[name], bool(dates.parents(name))
    if not ticks:
        _ask_about_periods(name, dates)
        return None
    children = {column: dates.beside_children(name, column) for column in ticks}
    is_entity = any(children.values())
    complete = [column for column in ticks if not _is_gappy(ticks[column])]
    candidates = [column for column in complete if all(_precedes(column, *pair) for pair in children[column])]
    early = [column for column in candidates if not hints(column, AFTERWARDS)]
    if not early and (is_entity or not is_child):
        return None  # its dates are attributes, and its rows are known from their first event
    if not candidates:
        if any(dates.ticks[parent] for parent in dates.parents(name).values()) and hints(next(iter(ticks)), AFTERWARDS):
            return None
        raise _ask(name, list(ticks), "is often missing, like something that happens to a row later")
    if len(candidates) > 1:
        # A refund that repeats its order's date did not exist on that date.
        happened = [column for column in candidates if not hints(column, PROMISED | REWRITTEN)] or candidates
        spread = np.ptp([ticks[column] for column in happened], axis=0)
        own = [column for column in happened if not dates.is_a_parents(name, column, spread)]
        candidates = [column for column in own if column in early] or own or early or candidates
    return _earliest(name, {column: ticks[column][dates.sample(name)] for column in candidates})


def _earliest(name: str, ticks: dict[str, np.ndarray]) -> str:
    """The date that the others follow. One that is decades older than the rest is a birth date."""
    middles = {column: np.median(values) for column, values in ticks.items()}
    columns = [column for column in ticks if middles[column] > max(middles.values()) - 15 * YEAR]
    columns = [column for column in columns if hints(column, RECORDED)] or columns
    named = [column for column in columns if hints(column, STARTED)]
    if len(named) == 1:
        return named[0]
    missing = {column: (ticks[column] == NEVER).mean() for column in columns}
    columns = [column for column in columns if missing[column] <= min(missing.values()) + 0.01]
    complete = np.all([ticks[column] != NEVER for column in columns], axis=0)
    ticks = {column: ticks[column][complete] for column in columns}
    columns = [c for c in columns if not any(_looks_back(ticks[c], ticks[other]) for other in columns)] or columns
    first = min(columns, key=lambda column: float(np.mean(ticks[column] // DAY)))
    if any((ticks[other] // DAY < ticks[first] // DAY).mean() > 0.05 for other in columns):
        raise _ask(name, columns, "could each date its rows")
    same_day = [other for other in columns if (ticks[other] // DAY == ticks[first] // DAY).mean() > 0.95]
    with_clock = [other for other in same_day if (ticks[other] % DAY).any()] or same_day
    return min(with_clock, key=lambda column: float(np.mean(ticks[column] - ticks[first], dtype=float)))


def _looks_back(earlier: np.ndarray, later: np.ndarray) -> bool:
    """Whether rows arrive at the later date, as a claim does after its accident.

    The date at which rows arrive stops short at the end of the data, and the other thins out towards its own end.
    """
    lag = np.median(later - earlier)
    thinned, sudden = ((ticks > ticks.max() - lag / 2).sum() for ticks in (earlier, later))
    before = ((later > later.max() - 1.5 * lag) & (later <= later.max() - lag)).sum()
    piles_up = sudden > 1.5 * before + 10  # as a date that is overwritten does
    return bool(lag > DAY and sudden >= 10 and sudden > 2.5 * thinned and not piles_up)


def _is_gappy(ticks: np.ndarray) -> bool:
    return bool((ticks == NEVER).mean() > GAPPY)


def _precedes(column: str, children: np.ndarray, parents: np.ndarray) -> bool:
    """Whether a parent's date could be when it came to exist: neither well after its children, nor decades before."""
    if hints(column, STARTED):
        return True
    well_before = children < parents - max(DAY, 0.01 * np.ptp(children))  # qualifying is the day before its race
    return bool(well_before.mean() <= 0.3 and np.quantile(parents, 0.95) > np.median(children) - 15 * YEAR)


def _ask_about_periods(name: str, dates: _Dates) -> None:
    df = dates.frames[name]
    named = [c for c in dates.columns(name) if hints(c, MOMENT | PERIOD) and not hints(c, AFTERWARDS)]
    years = [c for c in named if df[c].dtype.kind in "iuf" and df[c].between(1900, 2100).mean() > 1 - GAPPY]
    if years and dates.parents(name):
        raise _ask(name, years, "may date its rows, but holds no dates (convert it with pandas.to_datetime)")


def _ask(name: str, columns: list[str], reason: str) -> DataError:
    named = " and ".join(f"{name}.{column}" for column in columns)
    return DataError(
        f"When did each row of {name!r} come to exist? {named} {reason}, "
        "and a wrong guess could leak the future. Answer in schema.yaml, or pass "
        f"schema={{{name!r}: {{'time_column': {columns[0]!r}}}}}; None means that its rows have no time."
    )
