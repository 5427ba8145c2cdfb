"""Questions about an entity's events in a window of time, written in Python or as text."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from relpfn.data.durations import Duration, as_duration
from relpfn.features.expression_text import Parser
from relpfn.features.expressions import Column, Expression, Operation, constant_text, quote_name, require_condition

STATISTICS = ("count", "sum", "mean", "min", "max", "distinct", "mode", "top")  # `top` asks for a ranking
FORMULA_SIGN = re.compile(r"[-+*/]")

#: a condition, its text, or a mapping from columns to what they must hold
type Filter = Expression | str | Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Events:
    """An entity's rows in `table` during a window of this `length`.

    `where` keeps some of the rows: `{"channel": ["web", "app"]}`, or `'amount > 100 and products.kind == "toy"'`.
    `via` picks the path when there are several: up to three foreign keys from `table` on, joined by dots.

    >>> Events("orders", "3 months", where={"amount": slice(10, 100)}).sum("quantity * unit_price") > 500
    sum(orders.quantity * orders.unit_price, "3 months", where=amount >= 10 and amount < 100) > 500
    """

    table: str
    length: str | pd.Timedelta | pd.DateOffset
    where: Filter | None = None
    via: str | None = None

    @property
    def duration(self) -> Duration:
        return as_duration(self.length, "A window's length")

    @property
    def condition(self) -> Expression | None:
        return as_condition(self.where, "where")

    def count(self) -> "Measure":
        return Measure(self, "count", None)

    def sum(self, column: str | Expression) -> "Measure":
        """Here and below, `column` may be a parent's, or a formula such as "quantity * products.price"."""
        return Measure(self, "sum", column)

    def mean(self, column: str | Expression) -> "Measure":
        return Measure(self, "mean", column)

    def min(self, column: str | Expression) -> "Measure":
        return Measure(self, "min", column)

    def max(self, column: str | Expression) -> "Measure":
        return Measure(self, "max", column)

    def distinct(self, column: str | Expression) -> "Measure":
        """How many different values there are."""
        return Measure(self, "distinct", column)

    def mode(self, column: str) -> "Measure":
        """The commonest value, as a class. Of several that tie, the one that came first."""
        return Measure(self, "mode", column)


@dataclass(frozen=True, eq=False, repr=False)
class Measure(Expression):
    events: Events
    statistic: str
    column: str | Expression | None

    def subject(self, columns: pd.Index | None = None) -> Expression | None:
        """What is measured. Text is a formula if it has an operator, unless one of `columns` is called just that."""
        if not isinstance(self.column, str):
            return self.column if self.column is None or isinstance(self.column, Expression) else Column(self.column)
        if columns is None:  # with no table to look at, "unit-price" is more likely a name
            is_formula = "*" in self.column or any(map(FORMULA_SIGN.fullmatch, self.column.split()))
        else:
            is_formula = self.column not in columns and FORMULA_SIGN.search(self.column) is not None
        return Parser(self.column).parse() if is_formula else Column(self.column)

    def text(self, prefix: str = "") -> str:
        events, subject = self.events, self.subject()
        table = quote_name(events.table)
        arguments = [table if subject is None else subject.text(f"{table}."), constant_text(str(events.duration))]
        if (condition := events.condition) is not None:
            arguments.append(f"where={condition.text()}")
        if events.via:
            arguments.append(f"via={constant_text(events.via)}")
        return f"{self.statistic}({', '.join(arguments)})"


def parse_question(text: str) -> Expression:
    """The question that `text` spells. Nothing in it is run as code, and `str` of a question gives this form back.

    >>> parse_question('COUNT(orders, "P3M") == 0 & plan in ["free"]')
    count(orders, "3 months") == 0 and plan in ["free"]
    """
    return _QuestionParser(text).parse()


def as_question(question: Expression | str) -> Expression:
    question = parse_question(question) if isinstance(question, str) else question
    if not isinstance(question, Expression) or not measures(question):
        raise TypeError(f'A question measures events, as Events("orders", "90 days").count() does: {question!r}')
    return question


def as_condition(wanted: Filter | None, what: str) -> Expression | None:
    if isinstance(wanted, Mapping):
        conditions = [_holds(Column(name), value) for name, value in wanted.items()]
        return reduce(Expression.__and__, conditions) if conditions else None
    condition = parse_question(wanted) if isinstance(wanted, str) else wanted
    if condition is not None:
        require_condition(condition, what)
    return condition


def measures(expression: Expression | None) -> list[Measure]:
    return [] if expression is None else [part for part in expression.parts() if isinstance(part, Measure)]


def _holds(column: Column, wanted: Any) -> Expression:
    """One value, any of several, or a range: a `slice` leaves its end out, and a `pandas.Interval` says for itself."""
    if isinstance(wanted, pd.Interval):
        above = Operation(">=" if wanted.closed_left else ">", (column, wanted.left))
        return above & Operation("<=" if wanted.closed_right else "<", (column, wanted.right))
    if isinstance(wanted, slice):
        ends = {">=": wanted.start, "<": wanted.stop}
        bounds = [Operation(symbol, (column, end)) for symbol, end in ends.items() if end is not None]
        return reduce(Expression.__and__, bounds) if bounds else ~column.isna()
    if isinstance(wanted, list | tuple | set | range | np.ndarray | pd.Series | pd.Index):
        return column.isin(wanted)
    return column.isna() if pd.isna(wanted) else Operation("==", (column, wanted))


class _QuestionParser(Parser):
    """Also reads measures."""

    example = 'count(orders, "90 days") == 0, or sum(orders.amount, "3 months", where=channel == "web")'

    def call(self, function: str, node: ast.Call, table: str | None) -> Expression:
        if function == "missing":
            return super().call(function, node, table)
        if function not in STATISTICS:
            raise self.error(f"There is no measure {function!r}; they are {', '.join(STATISTICS)}")
        if table is not None:
            raise self.error("A measure cannot stand inside another")
        options = {self.name(keyword.arg): keyword.value for keyword in node.keywords}
        if len(node.args) != 2 or not options.keys() <= {"where", "via"}:
            raise self.error(f"{function} takes what to measure and a length of time, then where= and via=")
        table, subject = self._subject(function, node.args[0])
        length = self.value(node.args[1], table)
        as_duration(length, "A window's length")
        where = self.value(options["where"], table) if "where" in options else None
        via = self.value(options["via"], table) if "via" in options else None
        if isinstance(where, str):
            where = Parser(where).parse()
        events = Events(table, length, as_condition(where, "where"), via.name if isinstance(via, Column) else via)
        return Measure(events, function, subject)

    def _subject(self, function: str, node: ast.expr) -> tuple[str, Expression | None]:
        """The table, which the first name says, and what is measured of its rows."""
        if function == "count":
            return ".".join(self.path(node)), None
        dotted = [part for part in ast.walk(node) if isinstance(part, ast.Attribute)]
        if not dotted:
            raise self.error(f"{function} needs a table and a column, such as orders.amount")
        table = self.path(min(dotted, key=lambda part: part.col_offset))[0]
        return table, self.value(node, table)
