"""`schema.yaml`: what is stated about each table. What an entry leaves out is inferred; `null` means none."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from relpfn.data.date_numbers import NUMBER_FORMATS
from relpfn.data.date_text import TEXT_FORMAT
from relpfn.data.dates import PERIOD_STARTS
from relpfn.data.table import DataError
from relpfn.storage import atomic

Schema = Mapping[str, Mapping[str, Any]]
FORMAT_VERSION = 2  # format 1 is the same, without the fields from `fixed` on
COLUMN_LISTS = ("categorical", "ignore", "fixed", "planned", "later", "unknown")


class TableEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    primary_key: str | None = None
    time_column: str | None = None
    foreign_keys: dict[str, str] | None = None
    categorical: list[str] | None = None
    ignore: list[str] | None = None
    fixed: list[str] | None = None
    planned: list[str] | None = None
    later: list[str] | None = None
    unknown: list[str] | None = None
    dates: dict[str, str] | None = None
    clockless: bool | None = None

    @field_validator("dates")
    @classmethod
    def _are_formats(cls, dates: dict[str, str] | None) -> dict[str, str] | None:
        for spelling in (dates or {}).values():
            if spelling not in (*NUMBER_FORMATS, *PERIOD_STARTS) and not TEXT_FORMAT.fullmatch(spelling):
                raise ValueError(
                    f"{spelling!r} is none of day first, month first, {', '.join([*NUMBER_FORMATS, *PERIOD_STARTS])}"
                )
        return dates


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML lets the last of two equal keys win in silence, which could undo an `ignore`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(
                    f"{key.value!r} is given twice, the second time on line {key.start_mark.line + 1}."
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_schema(source: Schema | str | Path | None) -> dict[str, dict[str, Any]]:
    entries: Any = source or {}
    if isinstance(source, str | Path):
        try:
            content = yaml.load(Path(source).read_text(encoding="utf-8-sig"), _UniqueKeyLoader)
        except yaml.YAMLError as error:
            raise DataError(f"{source} is not valid YAML: {error}") from None
        if (
            not isinstance(content, dict)
            or not isinstance(content.get("tables"), dict)
            or content.keys() - {"tables", "format"}
        ):
            raise DataError(f"{source} must hold `tables`, with one entry a table, and nothing else but `format`.")
        if str(content.get("format", FORMAT_VERSION)) not in map(str, range(1, FORMAT_VERSION + 1)):
            raise DataError(f"{source} has format {content['format']}; upgrade relpfn to read it.")
        entries = content["tables"]
    schema = {}
    for name, entry in entries.items():
        try:
            stated = TableEntry.model_validate(entry or {}).model_dump(exclude_unset=True)
        except ValidationError as error:
            fault = error.errors()[0]
            raise DataError(f"Schema of table {name!r}, {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
        empty: dict[str, Any] = {"foreign_keys": {}, "dates": {}} | {field: [] for field in COLUMN_LISTS}
        schema[str(name)] = {field: empty.get(field) if value is None else value for field, value in stated.items()}
    return schema


def write_schema(schema: Schema, path: str | Path, questions: Sequence[str]) -> None:
    comments = "".join(f"# {line}\n" for question in questions for line in question.splitlines())
    content = yaml.safe_dump(
        {"format": FORMAT_VERSION, "tables": schema}, sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    with atomic(path) as temporary:
        temporary.write_text(comments + content, encoding="utf-8")
