"""`schema.yaml`: what is stated about each table. What an entry leaves out is inferred; `null` means none."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from relpfn.data.table import DataError
from relpfn.storage import atomic

Schema = Mapping[str, Mapping[str, Any]]
FORMAT_VERSION = 1


class TableEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    primary_key: str | None = None
    time_column: str | None = None
    foreign_keys: dict[str, str] | None = None
    categorical: list[str] | None = None
    ignore: list[str] | None = None


def read_schema(source: Schema | str | Path | None) -> dict[str, dict[str, Any]]:
    entries: Any = source or {}
    if isinstance(source, str | Path):
        try:
            content = yaml.safe_load(Path(source).read_text(encoding="utf-8-sig"))
        except yaml.YAMLError as error:
            raise DataError(f"{source} is not valid YAML: {error}") from None
        if (
            not isinstance(content, dict)
            or not isinstance(content.get("tables"), dict)
            or content.keys() - {"tables", "format"}
        ):
            raise DataError(f"{source} must hold `tables`, with one entry a table, and nothing else but `format`.")
        if content.get("format", FORMAT_VERSION) != FORMAT_VERSION:
            raise DataError(f"{source} has format {content['format']}; upgrade relpfn to read it.")
        entries = content["tables"]
    schema = {}
    for name, entry in entries.items():
        try:
            stated = TableEntry.model_validate(entry or {}).model_dump(exclude_unset=True)
        except ValidationError as error:
            fault = error.errors()[0]
            raise DataError(f"Schema of table {name!r}, {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
        empty: dict[str, Any] = {"foreign_keys": {}, "categorical": [], "ignore": []}
        schema[str(name)] = {field: empty.get(field) if value is None else value for field, value in stated.items()}
    return schema


def write_schema(schema: Schema, path: str | Path, questions: Sequence[str]) -> None:
    comments = "".join(f"# {line}\n" for question in questions for line in question.splitlines())
    content = yaml.safe_dump({"format": FORMAT_VERSION, "tables": schema}, sort_keys=False, allow_unicode=True)
    with atomic(path) as temporary:
        temporary.write_text(comments + content, encoding="utf-8")
