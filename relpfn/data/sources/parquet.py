"""A Parquet file, or a folder of them that is one table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from relpfn.data.arrow import to_frame
from relpfn.data.sources.stored import QueriedTable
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
