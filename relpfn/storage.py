"""Files that a killed run can trust: named after their settings, and either whole or absent."""

import dataclasses
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4


def fingerprint(*settings: object) -> str:
    text = json.dumps(settings, sort_keys=True, default=dataclasses.asdict)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` when the block ends without an error.

    A file that is overwritten keeps its permissions, and a symbolic link keeps pointing at it.
    """
    name, path = Path(path).name, Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid4().hex}.{name}")
    try:
        if path.exists():
            temporary.touch(0o600)  # or a private file's new content would be open to others while it is written
        yield temporary
        if path.exists():
            with suppress(PermissionError, AttributeError):  # not our group, or Windows
                os.chown(temporary, -1, path.stat().st_gid)
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
