"""Read frozen dataclasses from YAML. An unknown key is an error."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError


class Settings:
    """Base of every dataclass that is read from a file."""

    __pydantic_config__ = ConfigDict(extra="forbid")


def read_settings[T](kind: type[T], path: str | Path) -> T:
    """A file with `base: other` states only how it differs from `other.yaml` beside it. `null` removes an entry."""
    try:
        return TypeAdapter(kind).validate_python(_read_with_base(Path(path), ()))
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise ValueError(f"{path}: " + "; ".join(faults)) from None
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from None


def _read_with_base(path: Path, derived: tuple[Path, ...]) -> Any:
    if path in derived:
        raise ValueError(f"{path} is its own base.")
    content = yaml.safe_load(path.read_text(encoding="utf-8"))
    if not isinstance(content, dict) or "base" not in content:
        return content
    base = _read_with_base(path.with_name(f"{content.pop('base')}.yaml"), (*derived, path))
    return _overlay(base, content)


def _overlay(base: Any, changes: Any) -> Any:
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    merged = base | {key: _overlay(base.get(key), change) for key, change in changes.items()}
    return {key: value for key, value in merged.items() if value is not None}
