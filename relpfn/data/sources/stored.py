"""A table where it is stored, before any row of it is fetched."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from relpfn.data.columns import words
from relpfn.data.table import DataError

POSITION = "position in the table"
PIECE = 1_000_000  # rows of a scan that are held at a time


class Link(NamedTuple):
    """A declared foreign key. `theirs` is empty if it refers to the parent's primary key."""

    own: Sequence[str]
    parent: "StoredTable"
    theirs: Sequence[str]


class Among(NamedTuple):
    """The rows whose `column` holds one of `keys`."""

    column: str
    keys: pd.Index


class Since(NamedTuple):
    """The rows whose `column` holds `moment` or a later one."""

    column: str
    moment: datetime


class StoredTable(ABC):
    def __init__(self, name: str) -> None:
        self.name = name
        #: what the user's schema states about it
        self.entry: dict[str, Any] = {}
        #: what the source itself declares
        self.primary_key: Sequence[str] = ()
        self.links: list[Link] = []

    @abstractmethod
    def read(self) -> pd.DataFrame:
        """All its rows."""

    @property
    def keys(self) -> list[str]:
        """The columns that are stated to be keys, or that stated keys such as `a+b` and `a→b` are made from."""
        keys = [key for key in (self.entry.get("primary_key"), *self.entry.get("foreign_keys", ())) if key]
        return [*keys, *(part for key in keys for part in re.split("[+→]", key))]

    def spelling(self, columns: Collection[str]) -> dict[str, str]:
        """Each stored column's name in the frame: the schema's spelling wins over the source's."""
        lists = (value for value in self.entry.values() if isinstance(value, list | dict))
        named = [*self.keys, self.entry.get("time_column"), *chain.from_iterable(lists)]
        stated = {"".join(words(column)): column for column in named if column and column not in columns}
        return {column: stated.get("".join(words(column)), column) for column in columns}


class QueriedTable(StoredTable):
    """A table in a store that can leave columns and rows out, and so need not be read whole."""

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """Its columns' names as they are stored."""

    @abstractmethod
    def fetch(self, columns: Sequence[str]) -> pd.DataFrame:
        """These stored columns."""

    @abstractmethod
    def count(self) -> int:
        """How many rows it has."""

    @abstractmethod
    def some_rows(self, columns: Sequence[str], size: int) -> pd.DataFrame:
        """Up to `size` rows, cheaply."""

    @abstractmethod
    def scan(self, columns: Sequence[str], hint: Among | Since | None = None) -> Iterator[pd.DataFrame]:
        """Its rows, a piece at a time. The store may use `hint` to leave out others, and the caller must filter.

        A piece's index is called POSITION if it says where in the table each row is.
        """

    def seeks(self, column: str, keys: pd.Index, in_order: bool) -> bool:
        """Whether the store finds the rows of some `keys`, neighbours if `in_order`, without reading the others."""
        return False

    def read(self) -> pd.DataFrame:
        return self.completed(self.fetch(self.wanted()))

    def wanted(self) -> list[str]:
        """The stored columns without the ignored ones, unless those name or date a row."""
        needed = {*self.keys, *self.primary_key, self.entry.get("time_column")}
        ignored = set(self.entry.get("ignore", ())) - needed
        return [column for column, spelled in self.spelling(self.columns).items() if spelled not in ignored]

    def completed(self, df: pd.DataFrame) -> pd.DataFrame:
        """`df` in the schema's spelling, with the columns that were not fetched as empty ones."""
        empty = np.broadcast_to(np.nan, len(df))
        columns = {spelled: df.get(column, empty) for column, spelled in self.spelling(self.columns).items()}
        return pd.DataFrame(columns, index=df.index, copy=False)


def pick(names: Sequence[str], wanted: Sequence[str] | None) -> list[str]:
    """The `wanted` ones among `names`, in any letter case; all of them by default."""
    if wanted is None:
        return list(names)
    spelled = {name.lower(): name for name in names} | {name: name for name in names}
    picked = []
    for name in [wanted] if isinstance(wanted, str) else wanted:
        if name not in spelled and name.lower() not in spelled:
            raise DataError(f"There is no table {name!r}. The tables are: {', '.join(names[:60])}.")
        picked.append(spelled.get(name) or spelled[name.lower()])
    return list(dict.fromkeys(picked))


def short_names(places: Sequence[tuple[str | None, str]]) -> list[str]:
    """What each (schema, table) is called: by the table alone, unless two schemas have one of that name."""
    tables = [table for _, table in places]
    return [table if schema is None or tables.count(table) == 1 else f"{schema}.{table}" for schema, table in places]
