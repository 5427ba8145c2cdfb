"""Lengths of time, as people write them."""

import pandas as pd


def as_duration(value: object, what: str) -> int:
    """A positive length of time, such as "90 days", in ticks."""
    try:
        # A bare number would be read as nanoseconds.
        length = None if isinstance(value, int | float) or str(value).isdigit() else pd.Timedelta(value)
    except ValueError:
        length = None
    if length is None or not length >= pd.Timedelta(microseconds=1):
        raise ValueError(f"{what} must be a positive length of time in days, hours or so, such as '90 days': {value!r}")
    return int(length // pd.Timedelta(microseconds=1))
