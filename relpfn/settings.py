"""Read frozen dataclasses from YAML. An unknown key is an error."""

from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError

T = TypeVar("T")


class Settings:
    """Base of every dataclass that is read from a file."""

    __pydantic_config__ = ConfigDict(extra="forbid")


def read_settings(kind: type[T], path: str | Path) -> T:
    try:
        return TypeAdapter(kind).validate_python(yaml.safe_load(Path(path).read_text(encoding="utf-8")))
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise ValueError(f"{path}: " + "; ".join(faults)) from None
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from None
