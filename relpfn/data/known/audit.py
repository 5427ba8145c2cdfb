"""The decision about every table and column. The costly tests run once, when a table is first asked about."""

import warnings
from collections.abc import Iterable, Iterator
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from relpfn.data.dates import DAY, NEVER, to_ticks
from relpfn.data.known.cells import Cells
from relpfn.data.known.findings import STATED, VERDICTS, Finding
from relpfn.data.known.hindsight import Hindsight, Suspect
from relpfn.data.known.newest_rows import changes_after_arrival
from relpfn.data.known.row_times import RowTime
from relpfn.data.known.second_dates import PASSED, judge_date
from relpfn.data.known.siblings import Siblings
from relpfn.data.table import DataWarning

if TYPE_CHECKING:
    from relpfn.data.database import Database

FIXED = Finding("fixed", "nothing shows that it changes")
FEW_PARENTS = 50  # up to here a link is a category in disguise, such as a segment
MOST_NAMED = 6
COLUMN_WORDING = {
    "fixed": "with its row",
    "planned": "with its row, in advance",
    "later": "once it has passed",
    "unknown": "unknown: left out",
}
ROW_WORDING = {
    "parents": "with its parent",
    "first event": "from its first event",
    "always": "always",
    "unknown": "unknown: left out",
}


class Audit:
    def __init__(self, db: "Database") -> None:
        self.db = db
        self._columns: dict[str, dict[str, Finding]] = {}
        self._rows: dict[str, RowTime] = {}
        self._cells: dict[str, Cells] = {}
        self.trusted: set[str] = set()

    def rows(self, name: str) -> RowTime:
        """How a table's rows are dated."""
        if name in self.trusted:
            return RowTime("column")
        if name not in self._rows:
            doubt = None if self.db.trusted else self._doubt_about_time_column(name)
            self._rows[name] = RowTime("unknown", doubt) if doubt else self.db.row_times[name]
        return self._rows[name]

    def columns(self, name: str) -> dict[str, Finding]:
        """A finding for each attribute and each link of a table."""
        if name in self.trusted:
            return {}
        if name not in self._columns:
            table = self.db.tables[name]
            columns = [*table.attributes, *table.foreign_keys]
            stated = {c: Finding(verdict, STATED) for verdict in reversed(VERDICTS) for c in getattr(table, verdict)}
            doubtful = [] if self.db.trusted else [column for column in columns if column not in stated]
            found = stated | self._test(name, doubtful)
            self._columns[name] = {column: found.get(column) or self._presume(name, column) for column in columns}
        return self._columns[name]

    def cells(self, name: str) -> Cells:
        if name not in self._cells:
            self._cells[name] = Cells(self.db.tables[name])
        return self._cells[name]

    def trusting(self, name: str) -> "Audit":
        """This audit, and one more table about which there is no doubt."""
        other = copy(self)
        other.trusted = {*self.trusted, name}
        return other

    def record(self, name: str) -> dict[str, Any]:
        """A table's decisions, as the fields of its schema entry that would repeat them."""
        table, rows = self.db.tables[name], self.rows(name)
        verdicts = {column: finding.verdict for column, finding in self.columns(name).items()}
        # What an undated table's links are listed as says how its rows are dated.
        for key in table.foreign_keys:
            if rows.source == "unknown":
                verdicts[key] = "unknown"
            elif rows.source == "first event" and verdicts[key] == "fixed":
                del verdicts[key]
        if table.time_column and table.time_column in table.fixed:
            verdicts[table.time_column] = "fixed"
        return {verdict: [column for column in verdicts if verdicts[column] == verdict] for verdict in VERDICTS}

    def to_frame(self) -> pd.DataFrame:
        lines = []
        for name, table in self.db.tables.items():
            rows = self.rows(name)
            own = f"{'after the day of' if table.clockless else 'at'} {table.time_column}"
            chosen = "the earliest date that fits" if "time column" in self.db.inferred[name] else STATED
            lines.append((name, "(rows)", ROW_WORDING.get(rows.source, own), rows.evidence or chosen))
            if rows.source != "unknown":
                lines += [(name, c, COLUMN_WORDING[f.verdict], f.evidence) for c, f in self.columns(name).items()]
            lines += [(name, column, "ignored", STATED) for column in table.ignore]
        return pd.DataFrame(lines, columns=["table", "column", "known", "evidence"])

    def report(self, names: Iterable[str], entity: str) -> None:
        """Name, in one warning, what is left out of these tables. What the schema states needs no telling."""
        found = [
            entry
            for name in names
            if name not in self.trusted
            for entry in self._left_out(name, name == entity)
            if entry[-1] != STATED
        ]
        if not found:
            return
        lines = [f"- {subject}: {evidence}" for subject, _, _, evidence in found[:MOST_NAMED]]
        if len(found) > MOST_NAMED:
            lines.append(f"- and {', '.join(subject for subject, *_ in found[MOST_NAMED:])}")
        _, name, column, _ = found[0]
        advice = (
            f"If one was known from the start, list it under `fixed`: schema={{{name!r}: {{'fixed': [{column!r}]}}}}."
        )
        heading = "Left out, because nobody can say when it was known (see db.audit()):"
        warnings.warn("\n".join([heading, *lines, advice]), DataWarning, stacklevel=4)

    def _left_out(self, name: str, is_entity: bool) -> Iterator[tuple[str, str, str, str]]:
        """What to call it, the table and column to list as fixed, and the evidence."""
        table, rows = self.db.tables[name], self.rows(name)
        if rows.source == "unknown" and not is_entity:
            yield f"table {name}", name, table.time_column or next(iter(table.foreign_keys)), rows.evidence
        else:
            yield from ((f"{name}.{c}", name, c, evidence) for c, evidence in self.db.left_out(name).items())

    def _presume(self, name: str, column: str) -> Finding:
        return PASSED if self.db.tables[name].df[column].dtype.kind == "M" else FIXED

    def _test(self, name: str, columns: list[str]) -> dict[str, Finding]:
        db, table = self.db, self.db.tables[name]
        if not columns or not db.times:
            return {}
        born, end = db.first_seen(name), db.end_of()
        kinds, dates = self._sort_columns(name, columns, born)
        if not kinds and not dates:
            return {}
        found = {column: judge_date(column, ticks, born, end) for column, ticks in dates.items()}
        attributes = {column: kind for column, kind in kinds.items() if column not in table.foreign_keys}
        doubts = changes_after_arrival(table.df[list(attributes)], born, end)
        passed = {column: ticks for column, ticks in dates.items() if found[column] is PASSED}
        hindsight, cells = Hindsight(db, name), self.cells(name)
        suspects = {c: Suspect(cells.take(c), kind == "category") for c, kind in kinds.items() if hindsight.events}
        for column in (column for column in dates if found[column].verdict == "planned"):
            lead = np.where(np.maximum(dates[column], born) == NEVER, np.nan, (dates[column] - born) // DAY)
            suspects[column] = Suspect(lead)
        doubts |= _with_hindsight(hindsight, suspects, passed)
        for key, parent in table.foreign_keys.items():
            if parent != name and (attributes or dates):
                doubts = self._among_siblings(name, key, attributes, dates, found) | doubts
        found = {c: f for c, f in found.items() if c not in table.foreign_keys or f.verdict == "unknown"}
        return found | {column: Finding("unknown", evidence) for column, evidence in doubts.items()}

    def _sort_columns(
        self, name: str, columns: list[str], born: np.ndarray
    ) -> tuple[dict[str, str], dict[str, np.ndarray]]:
        """The kinds of the numbers and categories that could become features, and the ticks of the dates."""
        db, table = self.db, self.db.tables[name]
        kinds: dict[str, str] = {}
        dates = {}
        for column in columns:
            parent = table.foreign_keys.get(column)
            if parent is None:
                kind = self.cells(name).kinds.get(column)
                if kind == "date":
                    dates[column] = to_ticks(table.df[column])
                elif kind is not None:
                    kinds[column] = kind
            elif db.tables[parent].time_column:  # a link to a younger row, such as the last order, is a date too
                some = slice(None, None, len(born) // 20_000 + 1)
                above = np.append(db.stamps[parent], NEVER)
                sample = above[db.links[name][column][some]]
                if ((sample > born[some] + 2 * DAY) & (sample != NEVER)).sum() > 0.3 * (sample != NEVER).sum():
                    dates[column] = above[db.links[name][column]]
            elif len(db.tables[parent].df) <= FEW_PARENTS and db.children(name):
                kinds[column] = "category"
        return kinds, dates

    def _among_siblings(
        self, name: str, key: str, kinds: dict[str, str], dates: dict[str, np.ndarray], found: dict[str, Finding]
    ) -> dict[str, str]:
        """Columns that tell of a parent's later rows, or that repeat its overwritten state in each of its rows."""
        db, cells = self.db, self.cells(name)
        parent, link, times = db.tables[name].foreign_keys[key], db.links[name][key], db.times_of(name)
        siblings = Siblings(link, times)
        doubts = dict.fromkeys(
            siblings.foresee(cells, list(kinds)), f"it is written when a later row with its {key} arrives"
        )
        copies = [column for column in (*kinds, *dates) if siblings.agree_on(cells, column)]
        if not copies or not len(link):
            return doubts
        first = _first_rows(link, times, len(db.tables[parent].df))
        known = np.append(times, NEVER)[first]
        suspects = {
            column: Suspect(np.where(first < 0, np.nan, cells.take(column, first)), kinds[column] == "category", known)
            for column in copies
            if column in kinds
        }
        lifted = {c: np.append(dates[c], NEVER)[first] for c in copies if c in dates and found[c] is PASSED}
        hindsight = Hindsight(db, parent, without=name if siblings.one_to_one else None)
        return doubts | _with_hindsight(hindsight, suspects, lifted)

    def _doubt_about_time_column(self, name: str) -> str | None:
        """A table with one row for each parent may be dated by when that row was last rewritten."""
        db, table = self.db, self.db.tables[name]
        if not table.time_column or table.time_column in table.fixed or not table.foreign_keys:
            return None
        if set(table.foreign_keys) <= set(table.fixed):
            return None
        for key, parent in table.foreign_keys.items():
            link, size = db.links[name][key], len(db.tables[parent].df)
            if parent == name or len(link) > size or np.bincount(link + 1)[1:].max(initial=0) != 1:
                continue
            hindsight = Hindsight(db, parent, without=name)
            if not hindsight.events or (link < 0).mean() > 0.5:
                continue
            if set(table.foreign_keys) <= set(table.unknown):
                return STATED
            dates = np.append(db.stamps[name], NEVER)[_first_rows(link, db.stamps[name], size)]
            finding = judge_date(table.time_column, dates, hindsight.born, hindsight.end)
            doubts = _with_hindsight(hindsight, {}, {key: dates}) if finding is PASSED else {}
            if evidence := finding.evidence if finding.verdict == "unknown" else doubts.get(key):
                return f"its only time is {table.time_column}, and {evidence}"
        return None


def _with_hindsight(hindsight: Hindsight, suspects: dict[str, Suspect], dates: dict[str, np.ndarray]) -> dict[str, str]:
    """A date that is set once may well depend on later events: it is hidden until then. One that stays set may not."""
    doubts, suspects = {}, dict(suspects)
    for column, ticks in dates.items():
        if evidence := hindsight.follows_last_event(ticks):
            doubts[column] = evidence
        elif hindsight.is_set_while_active(ticks):
            suspects[column] = Suspect(np.where(ticks == NEVER, np.nan, ticks))
    return doubts | hindsight.overwritten(suspects)


def _first_rows(link: np.ndarray, times: np.ndarray, parents: int) -> np.ndarray:
    """For each parent, its earliest row, or -1."""
    earliest, first = np.full(parents + 1, NEVER), np.full(parents + 1, -1)
    np.minimum.at(earliest, link, times)
    rows = np.flatnonzero(times == earliest[link])
    first[link[rows]] = rows
    return first[:-1]
