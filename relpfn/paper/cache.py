"""Names for cached results. A name changes with the values behind it, and never with a comment or a neighbour."""

import dataclasses
import dis
from collections.abc import Mapping
from functools import partial
from types import CodeType, FunctionType, ModuleType

import joblib

#: Raise this when a change to the library alters the corpus, the weights or the scores that the same values give.
VERSION = 3


def cache_key(*values: object) -> str:
    return str(joblib.hash((VERSION, _plain(values, ()))))[:12]


def _plain(value: object, callers: tuple[FunctionType, ...]) -> object:
    """`value` in terms that mean the same in every process."""
    if isinstance(value, FunctionType):
        return _function(value, callers)
    if isinstance(value, partial):
        return _plain((value.func, value.args, value.keywords), callers)
    if isinstance(value, ModuleType | type):
        return value.__name__
    if dataclasses.is_dataclass(value):
        return _plain(vars(value), callers)
    if isinstance(value, Mapping):
        return _plain(list(value.items()), callers)
    if isinstance(value, list | tuple):
        return [_plain(item, callers) for item in value]
    return value


def _function(function: FunctionType, callers: tuple[FunctionType, ...]) -> object:
    """A function of a notebook or a script is its instructions and what they refer to. Any other is its name."""
    if function.__module__ != "__main__" or function in callers:
        return function.__qualname__
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    instructions = _instructions(function.__code__, function.__globals__)
    return _plain((instructions, enclosed, function.__defaults__, function.__kwdefaults__), (*callers, function))


def _instructions(code: CodeType, names: Mapping[str, object]) -> list[object]:
    steps: list[object] = []
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            steps.append(_instructions(step.argval, names))
        elif step.opname == "LOAD_GLOBAL":
            steps.append(names.get(step.argval, step.argval))
        else:
            steps.append((step.opname, step.argval))
    return steps
