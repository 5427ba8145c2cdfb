"""Arithmetic and conditions on columns, as trees that Python's operators build and that print as text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

ARITHMETIC = ("+", "-", "*", "/")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
LOGIC = ("and", "or", "not")
#: how tightly each operator binds, as in Python
PRECEDENCE = {"or": 1, "and": 2, "not": 3, **dict.fromkeys(COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6}
TIGHTEST = 7
RESERVED = {*LOGIC, "in", "true", "false"}


def _operator(symbol: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    return lambda self, other: Operation(symbol, (other, self) if reflected else (self, other))


class Expression:
    """A value for each row. Arithmetic and comparisons give new ones; combine conditions with `&`, `|` and `~`."""

    __array_ufunc__ = None  # so that a NumPy number on the left comes here

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __eq__, __ne__ = _operator("=="), _operator("!=")
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")
    __and__, __or__ = _operator("and"), _operator("or")

    def __invert__(self) -> "Operation":
        return Operation("not", (self,))

    def __neg__(self) -> "Operation":
        return Operation("*", (-1, self))

    def __bool__(self) -> bool:
        raise TypeError("Combine conditions with & and |, each in parentheses, not with `and`, `or` or a < b < c.")

    def __repr__(self) -> str:
        return self.text()

    def isin(self, values: Iterable[Any]) -> "Operation":
        return Operation("in", (self, list(values)))

    def between(self, low: Any, high: Any) -> "Operation":
        """Both ends are included."""
        return Operation("and", (self >= low, self <= high))

    def isna(self) -> "Operation":
        return Operation("missing", (self,))

    @property
    def is_condition(self) -> bool:
        return False

    def parts(self) -> Iterator["Expression"]:
        """Itself, and all that it is made of."""
        yield self

    def text(self, prefix: str = "") -> str:
        """The text form, with `prefix` before each column."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class Column(Expression):
    """A column of the table at hand, or of a parent: `Column("products.category")`."""

    name: str

    def text(self, prefix: str = "") -> str:
        return prefix + ".".join(map(quote_name, str(self.name).split(".")))


@dataclass(frozen=True, eq=False, repr=False)
class Operation(Expression):
    symbol: str
    operands: tuple[Any, ...]  # expressions and constants

    def __post_init__(self) -> None:
        if self.symbol in LOGIC:
            for operand in self.operands:
                require_condition(operand, f"Each side of `{self.symbol}`")

    @property
    def is_condition(self) -> bool:
        return self.symbol not in ARITHMETIC

    def parts(self) -> Iterator[Expression]:
        yield self
        for operand in self.operands:
            if isinstance(operand, Expression):
                yield from operand.parts()

    def text(self, prefix: str = "") -> str:
        if self.symbol == "missing":
            return f"missing({_text(self.operands[0], prefix, 0)})"
        own = PRECEDENCE[self.symbol]
        if self.symbol == "not":
            return f"not {_text(self.operands[0], prefix, TIGHTEST)}"
        left, right = self.operands
        # Operators group to the left, except comparisons: `a < b < c` is a range.
        left_needs = own + 1 if self.symbol in COMPARISONS else own
        return f"{_text(left, prefix, left_needs)} {self.symbol} {_text(right, prefix, own + 1)}"


def require_condition(value: object, what: str) -> None:
    """A bare column passes, since it may hold true and false."""
    if not (isinstance(value, Column) or (isinstance(value, Expression) and value.is_condition)):
        raise TypeError(f"{what} must be a condition, such as a comparison with a number, not {value!r}.")


def quote_name(name: str) -> str:
    is_plain = re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in RESERVED
    return name if is_plain else f"`{name}`"


def constant_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(constant_text, value))}]"
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | float | np.number):
        return str(value)
    return json.dumps(str(value), ensure_ascii=False)


def _text(operand: Any, prefix: str, needed: int) -> str:
    """`operand` as text, in parentheses if it binds less tightly than `needed`."""
    if not isinstance(operand, Expression):
        return constant_text(operand)
    binds = PRECEDENCE.get(operand.symbol, TIGHTEST) if isinstance(operand, Operation) else TIGHTEST
    return operand.text(prefix) if binds >= needed else f"({operand.text(prefix)})"
