"""Fetch some of a table's rows, from memory if the table is small and from its store if not."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from relpfn.data.keys import find_rows
from relpfn.data.large.regrouped import Groups, Regrouped
from relpfn.data.sources.stored import POSITION, Among, QueriedTable, Since


class TooManyRows(Exception):
    """The keys that were asked for have more rows than were allowed."""


class HeldRows:
    """A table that is in memory. Columns go by the schema's names, here and in StoredRows."""

    def __init__(self, name: str, df: pd.DataFrame) -> None:
        self.name, self.df = name, df.set_axis(pd.RangeIndex(len(df), name=POSITION))
        self.size, self.cells, self.columns = len(df), df.size, list(df.columns)

    def scan(self, columns: Collection[str], hint: Among | Since | None = None) -> Iterator[pd.DataFrame]:
        yield self.df[[column for column in self.columns if column in columns]]

    def some_rows(self, size: int) -> pd.DataFrame:
        return self.df

    def whole(self) -> pd.DataFrame:
        return self.df.rename_axis(None)


class StoredRows:
    """A table that stays in its store."""

    def __init__(self, table: QueriedTable, size: int) -> None:
        self.table, self.name, self.size = table, table.name, size
        self.spelling = table.spelling(table.columns)
        self.columns = list(self.spelling.values())
        self.stored_as = {self.spelling[column]: column for column in table.wanted()}
        self.cells = size * len(self.stored_as)
        self.copies: dict[str, Regrouped] = {}

    def scan(self, columns: Collection[str], hint: Among | Since | None = None) -> Iterator[pd.DataFrame]:
        """At least the rows that `hint` asks for."""
        columns = self._fetched(columns)
        if isinstance(hint, Among) and self._has_copy(hint.column, columns):
            return self.copies[hint.column].scan(columns, hint.keys)
        hint = None if hint is None else hint._replace(column=self.stored_as[hint.column])
        pieces = self.table.scan([self.stored_as[column] for column in columns], hint)
        return (piece.rename(columns=self.spelling) for piece in pieces)

    def some_rows(self, size: int) -> pd.DataFrame:
        return self.table.completed(self.table.some_rows(self.table.wanted(), size))

    def whole(self) -> pd.DataFrame:
        return self.table.read()

    def regroup(self, column: str, groups: Groups, columns: Collection[str]) -> Regrouped:
        """From now on, find rows by `column` in a copy that holds `columns`. This takes one scan."""
        columns = self._fetched(columns)
        if not self._has_copy(column, columns) or self.copies[column].groups is not groups:
            self.copies.pop(column, None)
            self.copies[column] = Regrouped(self.scan(columns), column, groups, f"{self.name}.{column}")
        return self.copies[column]

    def _fetched(self, columns: Collection[str]) -> list[str]:
        return [column for column in self.stored_as if column in columns]

    def _has_copy(self, column: str, columns: Sequence[str]) -> bool:
        return column in self.copies and set(columns) <= set(self.copies[column].columns)


Rows = HeldRows | StoredRows


def rows_among(rows: Rows, among: Among, columns: Collection[str], limit: float = np.inf) -> list[pd.DataFrame]:
    """Exactly the rows that are `among`, in pieces."""
    pieces, size = [], 0
    for piece in rows.scan({*columns, among.column}, among) if len(among.keys) else ():
        matches = is_among(piece, among, rows.name)
        pieces.append(piece if matches.all() else piece[matches])
        size += len(pieces[-1])
        if size > limit:
            raise TooManyRows(f"{rows.name}.{among.column}")
    return [piece for piece in pieces if len(piece)]


def is_among(df: pd.DataFrame, among: Among, name: str) -> np.ndarray:
    return find_rows(df[among.column], among.keys, f"{name}.{among.column}") >= 0


def distinct_values(pieces: Iterable[pd.DataFrame], column: str) -> pd.Series:
    found = pd.Series([], dtype=object)
    for piece in pieces:
        values = piece[column].dropna()
        found = pd.Series((pd.concat([found, values]) if len(found) else values).unique())
    return found
