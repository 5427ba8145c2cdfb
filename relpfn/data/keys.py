"""Match keys exactly, whatever types the two sides were stored in."""

import re
from uuid import UUID

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_integer_dtype

from relpfn.data.table import DataError

GUID = r"\{?[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\}?"


def index_keys(keys: pd.Series, where: str) -> pd.Index:
    """A primary key, checked and ready for `find_rows`."""
    if keys.isna().any():
        raise DataError(f"Primary key {where} is missing in {keys.isna().sum()} rows.")
    index = _canonical(pd.Index(keys), where)
    if not index.is_unique:
        example = index[index.duplicated()].tolist()[0]
        raise DataError(f"Primary key {where} has duplicates, for example {example!r}.")
    return index


def find_rows(keys: pd.Series, index: pd.Index, where: str) -> np.ndarray:
    """The position of each key in `index`, or -1."""
    if keys.dtype == index.dtype == np.int64:
        return index.get_indexer(keys)
    codes, distinct = pd.factorize(keys)
    wanted = _canonical(pd.Index(distinct), where)
    if is_integer_dtype(wanted) == is_integer_dtype(index):
        if wanted.dtype != index.dtype:  # signed beside unsigned would be compared as floats
            wanted, index = wanted.astype(object), index.astype(object)
    else:
        wanted, index = _as_integer_text(wanted), _as_integer_text(index)
        if not index.is_unique:
            raise DataError(f"{where} holds numbers, but its parent's keys differ only by zeros. Store both as text.")
    return np.append(index.get_indexer(wanted), -1)[codes]


def distinct_index(keys: pd.Series, where: str) -> pd.Index:
    """Any keys, each once and ready for `find_rows`."""
    return _canonical(pd.Index(keys.unique()).dropna(), where).unique()


def distinct_keys(keys: pd.Series, where: str) -> pd.Series:
    """One spelling of each key, in order."""
    distinct = keys.dropna().drop_duplicates()
    canonical = _canonical(pd.Index(distinct), where)
    if is_integer_dtype(canonical):
        return pd.Series(canonical.unique().sort_values())
    first = ~canonical.duplicated()
    return distinct[first].iloc[canonical[first].argsort()].reset_index(drop=True)


def as_text(labels: pd.Index) -> pd.Index:
    """Labels spelled so that 1, 1.0 and "1" agree, as do True and 1."""
    if labels.dtype == object:
        labels = labels.map(lambda label: _spell_bytes(label) if isinstance(label, bytes | memoryview) else label)
    text = pd.Index(labels.astype(object).astype(str), dtype="str")
    return (
        text.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
        .str.replace("^True$", "1", regex=True)
        .str.replace("^False$", "0", regex=True)
    )


def _canonical(keys: pd.Index, where: str) -> pd.Index:
    """Whole numbers as integers, and everything else as text."""
    if isinstance(keys, pd.CategoricalIndex):
        keys = keys.astype(keys.categories.dtype)
    kind = infer_dtype(keys)
    if kind == "integer":
        if len(keys) and max(keys.max(), -int(keys.min())) >= 2**63:
            return keys.astype(object).astype(str)
        return keys.astype(np.int64)
    if kind == "floating":
        values = keys.to_numpy(float)
        exact = 2**24 if str(keys.dtype).lower().startswith("float32") else 2**53
        if len(values) and np.abs(values).max() >= exact:
            raise DataError(f"{where} stores keys as floats too large to be exact. Read it as Int64 or as text.")
        if (values == np.floor(values)).all():
            return pd.Index(values.astype(np.int64))
    text = keys.astype("str") if kind == "string" else as_text(keys)
    if any(re.fullmatch(GUID, key) for key in text[:100]):  # SQL Server writes them in capitals, others do not
        return text.where(~text.str.fullmatch(GUID), text.str.lower().str.strip("{}"))
    return text


def _spell_bytes(key: bytes | memoryview) -> str:
    """Sixteen bytes are a GUID. Others are text if they can be, so that they match the same key stored as text."""
    return str(UUID(bytes=bytes(key))) if len(key) == 16 else bytes(key).decode(errors="backslashreplace")


def _as_integer_text(keys: pd.Index) -> pd.Index:
    return keys.astype(str).str.replace(r"^\s*0*(\d+?)(?:\.0+)?\s*$", r"\1", regex=True)
