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

from relpfn.data.arrow import to_frame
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


class Regrouped:
    """Each file holds a stretch of the table, as one record batch for each group that occurs there."""

    def __init__(self, pieces: Iterable[pd.DataFrame], column: str, groups: Groups, where: str) -> None:
        self.groups, self.where = groups, where
        self.folder = Path(tempfile.mkdtemp(prefix="relpfn-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.columns: list[str] = []
        self.contents: list[np.ndarray] = []  # for each file, the groups in it
        self.size = 0
        waiting: list[pd.DataFrame] = []
        for piece in pieces:
            waiting.append(piece)
            if sum(map(len, waiting)) >= FILE_ROWS:
                self._write(pd.concat(waiting), column)
                waiting.clear()
        if sum(map(len, waiting)):
            self._write(pd.concat(waiting), column)

    def scan(self, columns: Sequence[str], keys: pd.Index) -> Iterator[pd.DataFrame]:
        """The groups in which these keys are."""
        for number in np.unique(self.groups.of(keys.to_series(), self.where)):
            yield from self.group(columns, number)

    def group(self, columns: Sequence[str], number: int) -> Iterator[pd.DataFrame]:
        fields = [position for position, name in enumerate(self.columns) if name in (*columns, POSITION)]
        options, parts = pa.ipc.IpcReadOptions(included_fields=fields), []
        for file, groups in enumerate(self.contents):
            for batch in np.flatnonzero(groups == number):
                with pa.OSFile(str(self.folder / f"{file}.arrow")) as source:
                    parts.append(pa.table(pa.ipc.open_file(source, options=options).get_batch(batch)))
        if parts:
            df = to_frame(pa.concat_tables(parts, promote_options="permissive"))
            yield df.set_axis(pd.Index(df.pop(POSITION).to_numpy(), name=POSITION))

    def _write(self, df: pd.DataFrame, column: str) -> None:
        numbers = self.groups.of(df[column], self.where)
        order = np.argsort(numbers, kind="stable")
        table = pa.Table.from_pandas(df, preserve_index=False).append_column(
            POSITION, pa.array(np.arange(self.size, self.size + len(df)))
        )
        table = table.combine_chunks().take(order)
        sizes = np.bincount(numbers)
        ends, present = np.cumsum(sizes), np.flatnonzero(sizes)
        path, options = self.folder / f"{len(self.contents)}.arrow", pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_file(path, table.schema, options=options) as writer:
            for number in present:
                (batch,) = table.slice(ends[number] - sizes[number], sizes[number]).combine_chunks().to_batches()
                writer.write_batch(batch)
        self.columns, self.size = table.column_names, self.size + len(df)
        self.contents.append(present)
