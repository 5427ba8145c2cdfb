"""Work out an expression on the rows of one table, from what was known about them at a moment."""

import operator
from collections.abc import Callable
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from relpfn.data.columns import to_numbers
from relpfn.data.database import Database
from relpfn.data.dates import DAY, NEVER, as_times, to_ticks
from relpfn.data.known.row_times import known_ticks
from relpfn.data.table import DataError, require_columns
from relpfn.features.expressions import Column, Expression, Operation
from relpfn.features.history import take

ON_NUMBERS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Place(NamedTuple):
    """Where a column is: the foreign keys that lead to its table, that table, and its name there."""

    path: tuple[str, ...]
    table: str
    column: str


def find_column(db: Database, table: str, name: str) -> Place:
    """Each step to a parent is its foreign key or, if only one leads there, its name."""
    df, keys = db.sample.tables[table].df, db.tables[table].foreign_keys
    if name not in df.columns and isinstance(name, str):
        for step in [*keys, *keys.values()]:
            if name.startswith(f"{step}."):
                leading = [step] if step in keys else [key for key, parent in keys.items() if parent == step]
                if len(leading) > 1:
                    raise DataError(f"{table!r} has several links to {step!r}. In {name!r}, name one of {leading}.")
                place = find_column(db, keys[leading[0]], name.removeprefix(f"{step}."))
                return place._replace(path=(leading[0], *place.path))
        if name.startswith(f"{table}."):
            return find_column(db, table, name.removeprefix(f"{table}."))
    require_columns(df, table, [name])
    return Place((), table, name)


class ColumnsAsOf:
    """A table's columns and its parents'. A value that became known later than the moment asked about is missing."""

    def __init__(self, db: Database, table: str) -> None:
        self.db, self.table = db, table
        self._known = cache(self._when_known)

    def read(self, column: Column, rows: np.ndarray, moment: int) -> pd.Series:
        place, table = find_column(self.db, self.table, column.name), self.table
        for key in place.path:
            rows, table = take(self.db.links[table][key], rows, -1), self.db.tables[table].foreign_keys[key]
        rows = np.where(take(self._known(table, place.column), rows, NEVER) < moment, rows, -1)
        values = self.db.tables[table].df[place.column]
        if (rows < 0).any() and values.dtype.kind in "biu":
            values = values.convert_dtypes()  # large keys must not pass through floats
        return pd.Series(values.array.take(rows, allow_fill=True), name=f"{table}.{place.column}", copy=False)

    def evaluate(self, expression: Expression, rows: np.ndarray, moment: int) -> Any:
        def read(leaf: Expression) -> pd.Series:
            if not isinstance(leaf, Column):
                raise DataError(f"A measure cannot stand inside another: {leaf}")
            return self.read(leaf, rows, moment)

        return evaluate(expression, read)

    def _when_known(self, table: str, column: str) -> np.ndarray:
        times, values = self.db.times_of(table), self.db.tables[table].df[column]
        finding = self.db.known.columns(table).get(column) if _is_dated(values) else None
        if finding is None or finding.verdict != "later":
            return times
        return np.maximum(times, known_ticks(values))


def evaluate(expression: Any, read: Callable[[Expression], Any]) -> Any:
    """The values of `expression`, where `read` gives those of each column or measure in it."""
    if not isinstance(expression, Expression):
        return expression
    if not isinstance(expression, Operation):
        return read(expression)
    operands = [evaluate(operand, read) for operand in expression.operands]
    match expression.symbol:
        case "missing":
            return np.asarray(pd.isna(operands[0]))
        case "not":
            return ~as_truth(operands[0])
        case "and":
            return as_truth(operands[0]) & as_truth(operands[1])
        case "or":
            return as_truth(operands[0]) | as_truth(operands[1])
        case "in":
            return is_among(*operands)
        case "==":
            return _equal(*operands)
        case "!=":
            return ~_equal(*operands)
    dated = any(map(_is_dated, operands))
    with np.errstate(all="ignore"):
        result = ON_NUMBERS[expression.symbol](*(as_numbers(operand, dated) for operand in operands))
    return result if expression.is_condition else np.where(np.isinf(result), np.nan, result)


def as_truth(values: Any) -> np.ndarray:
    if not isinstance(values, pd.Series):
        return np.asarray(values, bool)
    if infer_dtype(values) not in ("boolean", "empty") and not values.dropna().isin([0, 1]).all():
        raise DataError(f"{values.name} does not hold true and false. Compare it with a value.")
    return np.asarray(values.isin([True]))


def as_numbers(values: Any, dated: bool = False) -> np.ndarray:
    """Dates count in days. A constant is a date if it stands beside `dated` values and is no number."""
    if _is_dated(values):
        ticks = to_ticks(as_times(values, str(values.name)))
        return np.where(ticks == NEVER, np.nan, ticks / DAY)
    if isinstance(values, pd.Series):
        return to_numbers(values, str(values.name))
    if isinstance(values, np.ndarray | Real):
        return np.asarray(values)
    if not dated:
        raise DataError(f"{values!r} is not a number, so it cannot be used in arithmetic or with < and >.")
    return as_numbers(as_times(pd.Series([values]), "A date in the question"))


def is_among(values: Any, members: list[Any]) -> np.ndarray:
    if _is_dated(values):
        return np.isin(as_numbers(values), [as_numbers(member, dated=True).item() for member in members])
    return np.asarray(pd.Series(values, copy=False).isin(members), bool)


def _equal(left: Any, right: Any) -> np.ndarray:
    if np.ndim(left) == 0 or np.ndim(right) == 0:
        return is_among(right, [left]) if np.ndim(left) == 0 else is_among(left, [right])
    codes = pd.factorize(pd.concat([pd.Series(left), pd.Series(right)]))[0].reshape(2, -1)
    return np.asarray((codes[0] == codes[1]) & (codes[0] >= 0))


def _is_dated(values: Any) -> bool:
    return isinstance(values, pd.Series) and values.dtype.kind == "M"
