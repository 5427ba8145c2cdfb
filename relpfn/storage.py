"""Files that a killed run can trust: named after their settings, and either whole or absent."""

import ast
import dataclasses
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from uuid import uuid4


def fingerprint(*settings: object) -> str:
    text = json.dumps(settings, sort_keys=True, default=dataclasses.asdict)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def code_fingerprint(*patterns: str) -> str:
    """Changes with the code in these files of the package, but not with its comments or layout."""
    files = sorted(file for pattern in patterns for file in Path(__file__).parent.glob(pattern))
    return fingerprint([ast.dump(ast.parse(file.read_bytes())) for file in files])


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` when the block ends without an error."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid4().hex}.{path.name}")
    try:
        yield temporary
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
