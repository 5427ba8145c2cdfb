"""Decide what a column is, and turn it into numbers."""

import re
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from pandas.api.types import infer_dtype, is_bool_dtype, is_hashable, is_numeric_dtype

from relpfn.data.keys import as_text
from relpfn.data.table import DataError

Kind = Literal["number", "category", "date"]
ID_WORDS = {"id", "uuid", "guid", "key", "pk", "fk"}
KEY_WORDS = ID_WORDS | {"code", "no", "nr", "num", "number", "ref", "sku"}
NUMBER = r"(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)?"
MOMENT_WORDS = {"date", "time", "timestamp", "datetime", "ts", "at", "created"}


def words(name: object) -> list[str]:
    """`CustomerID`, `customer_id` and `Customer Id` all give ["customer", "id"]."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", str(name)).lower())


def is_id_name(name: object) -> bool:
    parts = words(name)
    if not parts or (parts[0] == "key" and len(parts) > 1):  # key_account
        return False
    return parts[0] in ID_WORDS or parts[-1] in ID_WORDS


def is_key_name(name: object) -> bool:
    """An id, or a name such as `invoice_no` or `userid`."""
    parts = words(name)
    runs_together = len(parts) == 1 and parts[0].endswith("id") and parts[0] not in ("paid", "bid", "valid", "unpaid")
    return bool(parts) and (is_id_name(name) or parts[-1] in KEY_WORDS or runs_together)


def is_saved_index(name: object) -> bool:
    return re.fullmatch(r"Unnamed: \d+|index|level_0|__index_level_\d+__|", str(name)) is not None


def kind_of(values: pd.Series, rows: np.ndarray | slice = slice(None), categorical: bool = False) -> Kind | None:
    """How to read a column, going by its type and its `rows`. None for ids, free text and nested values."""
    if values.dtype.kind == "M":
        return "date"
    if categorical:
        return "category"
    is_id = is_id_name(values.name) or is_saved_index(values.name)
    if is_id and values.dtype.kind == "f" and (values.iloc[rows].dropna() % 1).any():
        return "number"  # a price index, say
    if is_saved_index(values.name):
        return None
    if values.dtype.kind in "biufm" and not is_id:
        return None if _is_empty(values.array, rows) else "number"  # an empty column may hold text in a later copy
    sample = values.iloc[rows]
    sample = sample.iloc[:: len(sample) // 20_000 + 1].dropna()
    if not len(sample) or not (sample.dtype != object or all(map(is_hashable, sample))):
        return None
    if infer_dtype(sample) in ("integer", "floating", "mixed-integer-float", "decimal", "boolean") and not is_id:
        return "number"
    if not is_id and infer_dtype(sample) == "string" and sample.str.fullmatch(NUMBER).all() and (sample != "").any():
        return "number"  # stored as text, as in a SQLite file made from CSV
    distinct = sample.nunique()
    is_text = distinct > max(20, len(sample) / 2) or distinct == len(sample) > 5
    return None if is_text or (is_id and distinct > 50) else "category"


def _is_empty(values: ExtensionArray, rows: np.ndarray | slice) -> bool:
    seen = values[rows]
    return len(seen) > 0 and pd.isna(seen[0]) and bool(seen.isna().all())


def to_numbers(values: pd.Series, where: str) -> np.ndarray:
    """Float64 values; what is missing or infinite is NaN."""
    if values.dtype.kind == "m":
        values = values / pd.Timedelta(days=1)
    elif not (is_numeric_dtype(values) or is_bool_dtype(values)):
        try:
            values = values.astype(object).where(values.notna(), np.nan).replace("", np.nan).astype(float)
        except (TypeError, ValueError) as error:
            raise DataError(f"{where} should hold numbers: {error}") from None
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    infinite = np.isinf(numbers)
    return np.where(infinite, np.nan, numbers) if infinite.any() else numbers


def to_codes(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each value's position among the sorted labels (NaN if missing), and those labels."""
    codes, labels = pd.factorize(values)
    labels = pd.Index(np.asarray(labels))
    if labels.dtype == object:  # may mix types that have no order
        merged, labels = pd.factorize(as_text(labels))
        codes = np.append(merged, -1)[codes]
    order = labels.argsort()
    return np.append(np.argsort(order), np.nan)[codes], labels[order]


def by_frequency(values: pd.Series) -> list[str]:
    """A column's labels as text, commonest first."""
    codes, labels = to_codes(values)
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(labels))
    return list(as_text(labels[np.argsort(-counts, kind="stable")]).unique())
