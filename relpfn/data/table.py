"""A frame, and what its columns mean to the rest of the database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


class DataError(ValueError):
    """The data cannot be used as given. The message names the table and the column."""


class DataWarning(UserWarning):
    """The data was used, but not all of it, or not as its owner may expect."""


@dataclass(frozen=True, eq=False)
class Table:
    """A frame with its keys. The frame is never changed.

    `time_column` says when each row came to exist. `foreign_keys` maps a column to the table whose primary key
    it holds. `categorical` lists numbers that are really codes, and `ignore` columns that no feature may read.

    The rest overrules or records the audit. `fixed` columns are known with their row, as are `planned` dates; `later`
    dates are known once they have passed; and nobody can say when `unknown` ones were. `dates` gives the format of
    columns that spell dates, and `clockless` says that midnight in the time column stands for a whole day.
    """

    df: pd.DataFrame = field(repr=False)
    primary_key: str | None = None
    foreign_keys: Mapping[str, str] = field(default_factory=dict)
    time_column: str | None = None
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    fixed: Sequence[str] = ()
    planned: Sequence[str] = ()
    later: Sequence[str] = ()
    unknown: Sequence[str] = ()
    dates: Mapping[str, str] = field(default_factory=dict)
    clockless: bool | None = None

    @property
    def keys(self) -> list[str]:
        return [column for column in (self.primary_key, *self.foreign_keys) if column is not None]

    @property
    def attributes(self) -> list[str]:
        """The columns that describe a row, as opposed to naming, linking or dating it."""
        taken = {*self.keys, self.time_column, *self.ignore}
        return [column for column in self.df.columns if column not in taken]

    @property
    def schema(self) -> dict[str, Any]:
        """This table's entry in a `schema.yaml`."""
        entry: dict[str, Any] = {
            "primary_key": self.primary_key,
            "time_column": self.time_column,
            "foreign_keys": dict(self.foreign_keys),
            "categorical": list(self.categorical),
            "ignore": list(self.ignore),
        }
        for verdict in ("fixed", "planned", "later", "unknown"):
            if getattr(self, verdict):
                entry[verdict] = list(getattr(self, verdict))
        if self.dates:
            entry["dates"] = dict(self.dates)
        if self.clockless is not None:
            entry["clockless"] = self.clockless
        return entry


def require_columns(df: pd.DataFrame, name: str, columns: Sequence[str | None]) -> None:
    if not df.columns.is_unique:
        raise DataError(f"Table {name!r} has two columns called {df.columns[df.columns.duplicated()][0]!r}.")
    for column in columns:
        if column is not None and column not in df.columns:
            raise DataError(f"Table {name!r} has no column {column!r}. It has: {', '.join(map(str, df.columns[:40]))}.")
