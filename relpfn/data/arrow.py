"""Arrow columns as the pandas columns that the rest of the package expects."""

from contextlib import suppress
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

ISO_DATE = r"^\d{4}-\d\d-\d\d(?:$|[ T]\d\d:\d\d)"
FIRST_MOMENT, LAST_MOMENT = datetime(1, 1, 2), datetime(9999, 12, 31)


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Arrow's own types decide: the notes that other tools leave for pandas name types that it may not have."""
    columns = {position: to_series(column) for position, column in enumerate(table.columns)}
    return pd.DataFrame(columns, pd.RangeIndex(table.num_rows), copy=False).set_axis(table.column_names, axis=1)


def to_series(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_decimal(column.type):
        column = _from_decimals(column)
    elif pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        column = _finite_moments(column)
    elif pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        column = pa.chunked_array(
            [part.dictionary.cast(pa.string()).take(part.indices) for part in column.chunks], "str"
        )
    if pa.types.is_integer(column.type) and column.null_count:  # pandas would turn long ids with gaps into floats
        nullable = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
        return pd.Series(nullable.__from_arrow__(column))
    return column.to_pandas()


def iso_moments(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """`text` as timestamps if all of it is in ISO 8601, which needs no guess and is many times faster to parse."""
    first = text.drop_null()[:1]
    if pc.any(pc.match_substring_regex(first, ISO_DATE)).as_py():
        for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid):
                first.cast(kind)  # a cast goes on to the end, slowly, even after it has failed
                return text.cast(kind)
    return None


def _from_decimals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers stay exact, since warehouses store ids this way."""
    with suppress(pa.ArrowInvalid):
        column[:100].cast(pa.int64())
        return column.cast(pa.int64())
    if column.type.scale == 0:
        return column.cast(pa.string())
    return column.cast(pa.string()).cast(pa.float64())  # a direct cast misses the nearest float


def _finite_moments(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Timestamps, without the 'infinity' that databases write as the largest number that fits."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if column.type.unit == "ns":
        return column
    first, last = (pa.scalar(moment, column.type) for moment in (FIRST_MOMENT, LAST_MOMENT))
    extremes = pc.min_max(column)
    if extremes["min"].is_valid and (extremes["min"].value < first.value or extremes["max"].value >= last.value):
        column = pc.if_else(pc.and_(pc.greater_equal(column, first), pc.less(column, last)), column, None)
    return column.cast(pa.timestamp("us", column.type.tz))
