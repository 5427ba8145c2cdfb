"""A temporary copy of a table, grouped by a link, so that a batch's rows can be read without all the others."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from relpfn.data.arrow import to_frame, to_series
from relpfn.data.keys import find_rows
from relpfn.data.sources.stored import POSITION

FILE_ROWS = 3_000_000  # rows that are sorted and written at a time


class Groups(NamedTuple):
    """The group of each of a parent's keys, numbered from 1. Keys that the parent lacks are group 0."""

    keys: pd.Index
    numbers: np.ndarray

    def of(self, values: pd.Series, where: str) -> np.ndarray:
        rows = find_rows(values, self.keys, where)
        return np.where(rows < 0, 0, self.numbers[rows]).astype(np.int16)


class _File(NamedTuple):
    path: Path
    start: int  # the position in the table of its first row
    groups: np.ndarray


class Regrouped:
    """Each file holds a stretch of the table, as one record batch for each group that occurs there."""

    def __init__(self, pieces: Iterable[pd.DataFrame], column: str, groups: Groups, where: str) -> None:
        self.column, self.groups, self.where = column, groups, where
        self.folder = Path(tempfile.mkdtemp(prefix="relpfn-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.columns: list[str] = []
        self.files: list[_File] = []
        self.size = 0
        waiting: list[pd.DataFrame] = []
        for piece in pieces:
            waiting.append(piece)
            if sum(map(len, waiting)) >= FILE_ROWS:
                self._write(pd.concat(waiting, ignore_index=True))
                waiting.clear()
        if sum(map(len, waiting)):
            self._write(pd.concat(waiting, ignore_index=True))

    def scan(self, columns: Sequence[str], keys: pd.Index) -> Iterator[pd.DataFrame]:
        """The rows with these keys, in the table's order."""
        groups = np.unique(self.groups.of(keys.to_series(), self.where))
        fields = [position for position, name in enumerate(self.columns) if name in (*columns, POSITION)]
        for file in self.files:
            with pa.OSFile(str(file.path)) as source:
                reader = pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(included_fields=fields))
                batches = [reader.get_batch(number) for number in np.flatnonzero(np.isin(file.groups, groups))]
            if batches:
                table = pa.Table.from_batches(batches)
                rows = np.flatnonzero(find_rows(to_series(table[self.column]), keys, self.where) >= 0)
                offsets = table[POSITION].to_numpy()[rows]
                order = np.argsort(offsets)
                df = to_frame(table.drop_columns(POSITION).take(rows[order]))
                yield df.set_axis(pd.Index(file.start + offsets[order].astype(np.int64), name=POSITION))

    def _write(self, df: pd.DataFrame) -> None:
        numbers = self.groups.of(df[self.column], self.where)
        order, sizes = np.argsort(numbers, kind="stable"), np.bincount(numbers)
        table = pa.Table.from_pandas(df, preserve_index=False).combine_chunks().take(order)
        (rows,) = table.append_column(POSITION, pa.array(order, pa.int32())).to_batches()
        file = _File(self.folder / f"{len(self.files)}.arrow", self.size, np.flatnonzero(sizes))
        try:
            with pa.ipc.new_file(file.path, rows.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
                for end, size in zip(np.cumsum(sizes)[file.groups], sizes[file.groups], strict=True):
                    writer.write_batch(rows.slice(end - size, size))
        except OSError as error:
            shutil.rmtree(self.folder)
            raise OSError(f"A temporary copy for {self.where} does not fit. Set TMPDIR to a larger disk.") from error
        self.columns, self.size = rows.schema.names, self.size + len(df)
        self.files.append(file)
