"""Read expressions from text. Python's parser gives a syntax tree, which is translated node by node and never run."""

import ast
import re
from functools import reduce
from typing import Any

from relpfn.features.expressions import RESERVED, Column, Expression, Operation

MAX_LENGTH = 2000
TOKEN = re.compile(
    r"""(?P<constant>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\d[\w.]*)|`(?P<quoted>[^`]*)`|(?P<name>\w+)|(?P<sign>[&|~])"""
)
WORD_FOR = {"&": "and", "|": "or", "~": "not", "true": "True", "false": "False"}
SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.And: "and",
    ast.Or: "or",
}


class Parser:
    """Reads columns, constants, arithmetic, comparisons, `in`, `and`, `or`, `not` and `missing(column)`."""

    example = 'amount > 100 and channel in ["web", "app"]'

    def __init__(self, text: str) -> None:
        self.text = text
        self._names: dict[str, str] = {}

    def parse(self) -> Expression:
        if len(self.text) > MAX_LENGTH:
            raise ValueError(f"A question may have {MAX_LENGTH} characters, and this one has {len(self.text)}.")
        try:
            source = TOKEN.sub(self._as_python, self.text).replace("\n", " ").strip()
            parsed = self.value(ast.parse(source, mode="eval").body)
        except (SyntaxError, RecursionError, MemoryError):
            raise self.error("Check its brackets and quotes, and compare with == rather than =") from None
        except TypeError as error:
            raise self.error(str(error).rstrip(".")) from None
        if not _reads_data(parsed):
            raise self.error("It names no table or column")
        return parsed

    def value(self, node: ast.expr, table: str | None = None) -> Any:
        """The expression or constant that `node` spells. Columns may have the name of `table` before them."""
        match node:
            case ast.Constant(value=str() | int() | float() as constant):
                return constant
            case ast.Name() | ast.Attribute():
                first, *rest = self.path(node)
                return Column(".".join(rest if first == table and rest else [first, *rest]))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self.value(operand, table)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Operation("not", (self.value(operand, table),))
            case ast.BinOp(left=left, op=op, right=right):
                return self._operation(op, left, right, table)
            case ast.BoolOp(op=op, values=values):
                return _joined(SYMBOLS[type(op)], [self.value(value, table) for value in values])
            case ast.Compare(left=left, ops=ops, comparators=rights):
                steps = zip(ops, [left, *rights[:-1]], rights, strict=True)
                return _joined("and", [self._operation(*step, table) for step in steps])
            case ast.Call(func=ast.Name() as function):
                return self.call(self.path(function)[0].lower(), node, table)
        raise self.error("It holds something that is not a column, a constant or an operator")

    def call(self, function: str, node: ast.Call, table: str | None) -> Expression:
        if function != "missing" or len(node.args) != 1 or node.keywords:
            raise self.error(f"There is no function {function!r} that takes those arguments")
        return Operation("missing", (self.value(node.args[0], table),))

    def path(self, node: ast.expr) -> list[str]:
        """The parts of a dotted name."""
        match node:
            case ast.Name(id=stand_in):
                return [self.name(stand_in)]
            case ast.Attribute(value=owner, attr=stand_in):
                return [*self.path(owner), self.name(stand_in)]
        raise self.error("A name was expected")

    def name(self, stand_in: str | None) -> str:
        if stand_in not in self._names:
            raise self.error("Put names with unusual characters in `backticks`")
        return self._names[stand_in]

    def error(self, reason: str) -> ValueError:
        return ValueError(f"Cannot read {self.text!r}. {reason}. An example: {self.example}")

    def _operation(self, op: ast.AST, left: ast.expr, right: ast.expr, table: str | None) -> Operation:
        if isinstance(op, ast.NotIn):
            return ~self._operation(ast.In(), left, right, table)
        if type(op) not in SYMBOLS:
            raise self.error("The operators are + - * / == != < <= > >= in, and, or, not")
        if not isinstance(op, ast.In):
            operation = Operation(SYMBOLS[type(op)], (self.value(left, table), self.value(right, table)))
            if operation.is_condition and not _reads_data(operation):
                raise self.error("It compares two constants. Write a column's name without quotes")
            return operation
        members = [self.value(member) for member in right.elts] if isinstance(right, ast.List | ast.Tuple) else []
        if not members or any(isinstance(member, Expression) for member in members):
            raise self.error("`in` takes a list of numbers or quoted texts")
        return Operation("in", (self.value(left, table), members))

    def _as_python(self, token: re.Match[str]) -> str:
        """Names get stand-ins, since a column may be called `from` or `unit price`."""
        if token["constant"]:
            return token[0]
        word = token[0].lower()
        if token["sign"] or word in RESERVED:
            return f" {WORD_FOR.get(word, word)} "
        name = token["name"] or token["quoted"]
        known = next((stand_in for stand_in, seen in self._names.items() if seen == name), None)
        stand_in = known or f"name{len(self._names)}"
        self._names[stand_in] = name
        return stand_in


def _reads_data(value: Any) -> bool:
    return isinstance(value, Expression) and not all(isinstance(part, Operation) for part in value.parts())


def _joined(symbol: str, conditions: list[Any]) -> Any:
    return reduce(lambda left, right: Operation(symbol, (left, right)), conditions)
