"""A fitted model on disk: arrays as safetensors, everything else as JSON in the header, and a checksum over both."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from relpfn.data.table import DataError
from relpfn.storage import atomic

FORMAT_VERSION = 2
ENTRY = "relpfn.fitted"

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def write_model_file(path: str | Path, kind: str, header: Header, arrays: Arrays) -> None:
    arrays = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    header = json.loads(json.dumps(header | {"format": FORMAT_VERSION, "kind": kind}, default=_plain))
    with atomic(path) as temporary:
        save_file(arrays, temporary, {ENTRY: json.dumps(header | {"checksum": _checksum(header, arrays)})})


@contextmanager
def open_model_file(path: str | Path, kind: str) -> Iterator[tuple[Header, Arrays]]:
    """The file's contents. Format 1 has no checksum, so its damage may only show within the block."""
    damaged = f"{path} is damaged, or was not written by {kind}.save."
    try:
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})[ENTRY])
        arrays, is_newer = load_file(path), header["format"] > FORMAT_VERSION
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise DataError(damaged) from None
    if is_newer:
        raise DataError(f"{path} has format {header['format']}; upgrade relpfn to read it.")
    checksum = header.pop("checksum", None)
    if (header["format"] > 1 or checksum) and checksum != _checksum(header, arrays):
        raise DataError(f"{path} is damaged: its checksum does not match its contents.")
    if (found := header.get("kind", "RelationalClassifier")) != kind:
        raise DataError(f"{path} holds a {found}. Open it with {found}.load.")
    try:
        yield header, arrays
    except DataError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise DataError(damaged) from error


def _checksum(header: Header, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _plain(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(f"A model file cannot hold {value!r}.")
    return value.tolist()
