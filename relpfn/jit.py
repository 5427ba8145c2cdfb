"""Compile a loop with numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any]) -> Any:
    """The function as machine code that divides as NumPy does. It is cached on disk wherever a folder is writable."""
    try:
        return njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:  # a read-only install with no writable home: compile in each process
        return njit(function, nogil=True, error_model="numpy")
