"""Turn columns of text into numbers, truth values and dates, with no guess.

A clean column takes one cast. Only an untidy one is searched for units, thousands separators and decimal commas.
"""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from relpfn.data.arrow import iso_moments, to_series
from relpfn.data.columns import KEY_WORDS, is_key_name, words
from relpfn.data.dates import BLANKS
from relpfn.data.sources.stored import StoredTable
from relpfn.data.table import DataError

GROUPING = " '\u00a0\u202f\u2019"
SYMBOLS = "$€£¥₹₩₽%"
UNITS = f"{SYMBOLS} \u00a0"
TRUTH = {"true": True, "false": False, "yes": True, "no": False}
NULLS = ["NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN", "nan"]  # NA is Namibia
CODE_WORDS = {"zip", "zipcode", "postcode", "postal", "phone", "version"}
SAMPLE = 1000


def convert_cells(cells: pa.Table, table: StoredTable, point_is_decimal: bool = True) -> pd.DataFrame:
    """`point_is_decimal` says how to read 1.234 where no other value in the table shows it."""
    cells = cells.rename_columns(table.spelling(cells.column_names))
    verbatim = {*table.keys, *table.entry.get("categorical", ()), *table.entry.get("ignore", ())}
    columns: dict[str, pd.Series] = {}
    untidy: dict[str, tuple[pd.Series, set[str]]] = {}
    shown: set[str] = set()
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if column.type != pa.string():
            columns[name] = to_series(column)
            continue
        is_code = name in verbatim or is_key_name(name) or bool(CODE_WORDS & set(words(name)))
        clean = _clean_numbers(column, is_code)
        if clean is None and name not in verbatim:
            clean = iso_moments(column)
        if clean is not None:
            columns[name] = to_series(clean)
            shown |= {"."} if pa.types.is_floating(clean.type) else set()
            continue
        text = columns[name] = column.to_pandas().astype("str")
        marks = _decimal_marks(text)
        if not marks or (is_code and _would_change(text, marks)):
            may_mix = is_code or bool(KEY_WORDS & set(words(name)))
            columns[name] = _as_text(text, f"{table.name}.{name}", may_mix)
        else:
            untidy[name] = text, marks
            shown |= marks if len(marks) == 1 else set()
    for name, (text, marks) in untidy.items():
        where, values = f"{table.name}.{name}", _strip_units(text)
        _check_one_unit(text[values.notna()], where)
        columns[name] = _as_numbers(values, _settle_mark(values, marks, shown, point_is_decimal, where))
    return pd.DataFrame(columns, copy=False)


def _clean_numbers(text: pa.ChunkedArray, is_code: bool) -> pa.ChunkedArray | None:
    """`text` as numbers if it holds them as programs write them, and can be read in no other way."""
    sample = (text.drop_null() if text.null_count else text)[:SAMPLE]
    if not len(sample):
        return pa.chunked_array([pa.nulls(len(text), pa.int64())])
    with suppress(pa.ArrowInvalid):
        sample.cast(pa.int64())  # a cast goes on to the end, slowly, even after it has failed
        return None if _has_leading_zero(text) or _starting_with(text, "+") else text.cast(pa.int64())
    if not is_code and pc.any(pc.match_substring_regex(sample, r"\.(\d\d?|\d{4,})$")).as_py():
        with suppress(pa.ArrowInvalid):
            if pc.any(pc.not_equal(pc.floor(numbers := sample.cast(pa.float64())), numbers)).as_py():
                return text.cast(pa.float64())
    return None


def _starting_with(text: pa.ChunkedArray, start: str) -> pa.ChunkedArray:
    return text.filter(pc.starts_with(text, start))


def _has_leading_zero(text: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.not_equal(_starting_with(text, "0"), "0")).as_py())


def _strip_units(cells: pd.Series) -> pd.Series:
    cells = cells.mask(cells.str.lower().isin(BLANKS))
    if not cells.str.contains(f"[{UNITS}(\u2212]|-$").any():
        return cells
    cells = cells.str.replace(r"^\((.+)\)$|^(.*\d)-$", r"-\1\2", regex=True)  # as accountants write a minus
    return cells.str.replace("\u2212", "-").str.replace(f"^([-+]?)[{UNITS}]+|[{UNITS}]+$", r"\1", regex=True)


def _number_pattern(mark: str) -> str:
    group = GROUPING + {".": ",", ",": "."}[mark]
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"  # or 12,34,567
    return rf"(?i)[-+]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)"


def _decimal_marks(cells: pd.Series) -> set[str]:
    """The decimal marks under which every cell is a number."""
    marks = {".", ","}
    for part in (cells.head(100), cells):
        values = _strip_units(part).dropna()
        marks = {mark for mark in marks if values.str.fullmatch(_number_pattern(mark)).all()}
        if not marks or values.str.fullmatch(r"0\d+").any():  # 007 is a code
            return set()
    return marks


def _would_change(codes: pd.Series, marks: Collection[str]) -> bool:
    """Whether codes that look like numbers would lose something as numbers: +49, 1E5, or 1.1 beside 1.10."""
    distinct = codes.drop_duplicates()
    values = _strip_units(distinct).dropna()
    if distinct[values.index].str.contains(f"[+eE({SYMBOLS}]").any():
        return True
    return not _as_numbers(values, max(marks)).is_unique and not values.str.fullmatch(r"-?\d+(\.0)?").all()


def _check_one_unit(cells: pd.Series, where: str) -> None:
    if not cells.str.contains(f"[{SYMBOLS}]").any():
        return
    units = cells.str.replace(f"[^{SYMBOLS}]", "", regex=True)
    if not (units == "%").any():
        units = units[units != ""]  # a bare 5 beside $5 is the same thing; beside 5% it may not be
    examples = cells[units.drop_duplicates().index].tolist()
    if len(examples) > 1:
        raise DataError(
            f"{where} mixes units, as in {examples[0]!r} and {examples[1]!r}. "
            "Convert them to one, or list the column under `ignore` in the schema."
        )


def _settle_mark(values: pd.Series, marks: set[str], shown: set[str], point_is_decimal: bool, where: str) -> str:
    """The column's decimal mark. For 1,234 or 1.234, the marks `shown` by the other columns may settle it."""
    doubtful = values[values.str.contains("[.,]")] if len(marks) == 2 else []
    if not len(doubtful):
        return max(marks)
    if len(shown) == 1:
        return max(shown)
    example = next(iter(doubtful))
    if point_is_decimal and "," not in example:
        return "."
    raise DataError(
        f"{where} is ambiguous: in {example!r} the mark could be a decimal or group thousands. "
        "Save the numbers with a decimal point and no thousands separator, in a comma-separated file."
    )


def _as_numbers(values: pd.Series, mark: str) -> pd.Series:
    if values.str.contains(f"[{GROUPING}+,]").any() or mark == ",":
        grouping = GROUPING + ("." if mark == "," else ",")
        values = values.str.replace(f"[{grouping}+]", "", regex=True).str.replace(",", ".")
    if values.notna().any() and values.dropna().str.fullmatch(r"-?\d+(?:\.0*)?").all():
        whole = values.str.replace(r"\.0*$", "", regex=True)
        try:
            return whole.astype("int64[pyarrow]").astype("Int64" if whole.isna().any() else "int64")
        except (pa.ArrowInvalid, OverflowError):
            return whole  # ids too long for 64 bits
    return values.astype("float64[pyarrow]").astype("float64")


def _as_text(cells: pd.Series, where: str, may_mix: bool) -> pd.Series:
    """Text, or truth values. Unless the column `may_mix`, a few words among numbers are a fault."""
    sample = cells.dropna().head(SAMPLE)
    if sample.str.lower().isin([*TRUTH, *BLANKS]).all():
        lower = cells.str.lower()
        if lower.dropna().isin([*TRUTH, *BLANKS]).all():
            return lower.map(TRUTH).astype("boolean")
    if not may_mix:
        _check_not_numbers(cells, _strip_units(sample).dropna(), where)
    nulls = cells.isin(NULLS)
    return cells.mask(nulls) if nulls.any() else cells


def _check_not_numbers(cells: pd.Series, sample: pd.Series, where: str) -> None:
    varied = sample.nunique() > np.clip(len(sample) / 2, 2, 5)
    if not varied or sample.str.fullmatch(r"0\d+").any():
        return
    fits = {mark: sample.str.fullmatch(_number_pattern(mark)) for mark in ".,"}
    if (~(fits["."] | fits[","])).sum() > max(1, len(sample) / 10):
        return
    mark = max(fits, key=lambda mark: fits[mark].sum())
    values = _strip_units(cells).dropna()
    odd = cells[values.index[~values.str.fullmatch(_number_pattern(mark))]]
    if len(odd):
        raise DataError(
            f"{where} holds numbers, but also {odd.iloc[0]!r}. "
            "Correct that cell, or list the column under `categorical` in the schema."
        )
