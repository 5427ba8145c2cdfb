"""A Parquet file, or a folder of them that is one table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from relpfn.data.arrow import to_frame
from relpfn.data.sources.stored import PIECE, POSITION, Among, QueriedTable, Since
from relpfn.data.table import DataError

# In nanoseconds, the default, Spark's year 9999 wraps round to 1816.
FORMAT = ds.ParquetFileFormat(read_options={"coerce_int96_timestamp_unit": "us"})


class ParquetTable(QueriedTable):
    def __init__(self, name: str, files: Sequence[Path], folder: Path | None = None) -> None:
        super().__init__(name)
        self.files, self.folder = files, folder

    @cached_property
    def dataset(self) -> ds.Dataset:
        paths = [str(path.resolve()) for path in self.files]
        hive = {"partitioning": "hive", "partition_base_dir": str(self.folder.resolve())} if self.folder else {}
        with _reading(self.folder or self.files[0]):
            dataset = ds.dataset(paths, format=FORMAT, **hive)
            # By default, a column that the first file lacks would be dropped.
            schemas = [dataset.schema, *(piece.physical_schema for piece in dataset.get_fragments())]
            return ds.dataset(paths, pa.unify_schemas(schemas, promote_options="permissive"), FORMAT, **hive)

    @property
    def columns(self) -> list[str]:
        return list(self.dataset.schema.names)

    def fetch(self, columns: Sequence[str]) -> pd.DataFrame:
        with _reading(self.folder or self.files[0]):
            return to_frame(self.dataset.to_table(list(columns)))

    def count(self) -> int:
        return int(self._starts[-1])

    def some_rows(self, columns: Sequence[str], size: int) -> pd.DataFrame:
        groups = self._groups[:: len(self._groups) // 8 + 1]  # from all over, since files are often in order of time
        with _reading(self.folder or self.files[0]):
            scanners = [group.scanner(self.dataset.schema, list(columns)) for group in groups]
            return to_frame(pa.concat_tables(scanner.head(size // len(groups)) for scanner in scanners))

    def scan(self, columns: Sequence[str], hint: Among | Since | None = None) -> Iterator[pd.DataFrame]:
        with _reading(self.folder or self.files[0]):
            for number in self._groups_for(hint):
                start, group = int(self._starts[number]), self._groups[number]
                for batch in group.to_batches(self.dataset.schema, list(columns), batch_size=PIECE, batch_readahead=1):
                    positions = pd.RangeIndex(start, start + len(batch), name=POSITION)
                    yield to_frame(pa.table(batch)).set_axis(positions)
                    start += len(batch)

    def seeks(self, column: str, keys: pd.Index, in_order: bool) -> bool:
        """It does if the files are nearly sorted by `column`: their row groups then hardly overlap."""
        ranges = self._ranges(column)
        if not in_order or keys.dtype != np.int64 or not all(isinstance(low, int) for low, _ in ranges):
            return False
        span = max(high for _, high in ranges) - min(low for low, _ in ranges)
        return bool(sum(high - low for low, high in ranges) <= 2 * span)

    @cached_property
    def _groups(self) -> list[ds.ParquetFileFragment]:
        with _reading(self.folder or self.files[0]):
            return [group for piece in self.dataset.get_fragments() for group in piece.split_by_row_group()]

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(group.row_groups[0].num_rows for group in self._groups)])

    def _ranges(self, column: str) -> list[tuple[Any, Any]]:
        """Each row group's least and greatest value, or None where the file does not say."""
        noted = [(group.row_groups[0].statistics or {}).get(column, {}) for group in self._groups]
        return [(extremes.get("min"), extremes.get("max")) for extremes in noted]

    def _groups_for(self, hint: Among | Since | None) -> Sequence[int]:
        if isinstance(hint, Among) and hint.keys.dtype == np.int64:
            keys = np.sort(hint.keys)
            return [
                number
                for number, (low, high) in enumerate(self._ranges(hint.column))
                if not isinstance(low, int) or keys.searchsorted(low) < keys.searchsorted(high, "right")
            ]
        if isinstance(hint, Since):
            return [
                number
                for number, (_, high) in enumerate(self._ranges(hint.column))
                if not isinstance(high, datetime) or high.replace(tzinfo=None) >= hint.moment
            ]
        return range(len(self._groups))

    def read(self) -> pd.DataFrame:
        df = super().read()
        # pandas stores an index that counts evenly, such as ids 1 to n, only as a note.
        for index in (self.dataset.schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and index["name"] is not None and index["name"] not in df:
                values = np.arange(index["start"], index["stop"], index["step"])
                if len(values) == len(df):
                    df.insert(0, index["name"], values)
        return df


def share_columns(files: Sequence[Path]) -> bool:
    """Whether the files are pieces of one table, to which columns may have been added over time."""
    columns = []
    for path in files:
        with _reading(path):
            columns.append(set(ds.dataset(path, format=FORMAT).schema.names))
    return set.union(*columns) in columns


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{path.name} cannot be read as Parquet: {error}") from None
