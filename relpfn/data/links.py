"""Links that end at a unique column other than the parent's key, such as an email address."""

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype

from relpfn.data.keys import find_rows, index_keys


def keys_by(values: pd.Series, unique: pd.Series, keys: pd.Series, where: str) -> pd.Series:
    """For each of `values`, the key of the parent row that has it in its column `unique`; missing if none has."""
    present = np.flatnonzero(unique.notna())
    rows = find_rows(values, index_keys(unique.iloc[present], where), where)
    keys = keys.astype("Int64") if is_integer_dtype(keys) else keys
    return pd.Series(keys.array.take(np.append(present, -1)[rows], allow_fill=True), index=values.index)


def as_addresses(values: pd.Series) -> pd.Series:
    """Email addresses in lower case, since people type them in any; other values as they are."""
    return values.astype("str").str.strip().str.lower().replace("", None) if holds_addresses(values) else values


def holds_addresses(values: pd.Series) -> bool:
    sample = values.head(1000).dropna().head(20)
    return values.dtype.kind == "O" and len(sample) > 0 and sample.astype(str).str.fullmatch(r"\S+@\S+").mean() > 0.5
