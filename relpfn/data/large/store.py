"""All the tables of a large database, and the frames that a set of entities needs from them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from relpfn.data.keys import distinct_index, index_keys
from relpfn.data.large.reach import Path, Reach, Schema, Step, table_at
from relpfn.data.large.rows import Rows, is_among, rows_among
from relpfn.data.sources.stored import POSITION, Among

Start = tuple[Reach, pd.Index | pd.DataFrame]  # with the keys of some entities, or their rows


class Store:
    def __init__(self, rows: Mapping[str, Rows], schema: Schema, blanks: Mapping[str, pd.DataFrame]) -> None:
        """`blanks` are the tables without any row, to give columns their types."""
        self.rows, self.schema, self.blanks = rows, schema, blanks
        self._columns: dict[tuple[str, str], pd.Series] = {}
        self._indexes: dict[str, pd.Index] = {}

    def column(self, name: str, column: str) -> pd.Series:
        """One whole column. It is kept, so this is for the keys of entities."""
        if (name, column) not in self._columns:
            pieces = [piece[column] for piece in self.rows[name].scan([column])]
            self._columns[name, column] = pd.concat(pieces or [self.blanks[name][column]], ignore_index=True)
        return self._columns[name, column]

    def keys_of(self, name: str) -> pd.Index:
        if name not in self._indexes:
            key = self.schema[name]["primary_key"]
            self._indexes[name] = index_keys(self.column(name, key), f"{name}.{key}")
        return self._indexes[name]

    def columns_for(self, reach: Reach, name: str) -> set[str]:
        """A primary key that nothing refers to is not needed."""
        entry = self.schema[name]
        is_named = name == reach.entity or any(name in e["foreign_keys"].values() for e in self.schema.values())
        needed = {*reach.columns.get(name, ()), *entry["foreign_keys"], entry.get("time_column")}
        return {column for column in (*needed, entry["primary_key"] if is_named else None) if column}

    def gather(self, starts: Iterable[Start], limit: float = np.inf) -> dict[str, pd.DataFrame]:
        """For each table, the rows that are reached from any of `starts`."""
        found = _Gathering(self, limit)
        for reach, start in starts:
            at: dict[Path, list[pd.DataFrame]] = {}
            for path in reach.paths:
                name = table_at(path, reach.entity)
                if path:
                    among = self._among(path[-1], at[path[:-1]])
                    at[path] = found.fetch(name, among, self.columns_for(reach, name))
                elif isinstance(start, pd.Index):
                    among = Among(self.schema[name]["primary_key"], start)
                    at[path] = found.fetch(name, among, self.columns_for(reach, name))
                else:
                    at[path] = found.add(name, start)
        return {name: self._joined(name, found.pieces[name], len(found.asked[name]) > 1) for name in self.rows}

    def _among(self, step: Step, pieces: list[pd.DataFrame]) -> Among:
        key = self.schema[step.parent]["primary_key"]
        here, there = (key, step.key) if step.down else (step.key, key)
        values = pd.concat([piece[here] for piece in pieces]) if pieces else pd.Series([], dtype="int64")
        return Among(there, distinct_index(values, f"{step.child}.{step.key}"))

    def _joined(self, name: str, pieces: list[pd.DataFrame], shuffled: bool) -> pd.DataFrame:
        """One frame with all the table's columns. Rows keep the table's order, which settles ties in time."""
        if not pieces:
            return self.blanks[name]
        df, key = pd.concat(pieces), self.schema[name]["primary_key"]
        if shuffled and df.index.name == POSITION:
            df = df.sort_index()
        elif shuffled and key in df:
            df = df.sort_values(key)
        df, empty = df.reset_index(drop=True), np.broadcast_to(np.nan, len(df))
        columns = {column: df.get(column, empty) for column in self.blanks[name]}
        if key is not None and key not in df:
            columns[key] = np.arange(len(df))
        return pd.DataFrame(columns, copy=False)


class _Gathering:
    """Rows as they are found. No key is asked for twice, and no row is kept twice."""

    def __init__(self, store: Store, limit: float) -> None:
        self.store, self.room = store, limit
        self.pieces: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self.asked: dict[str, list[Among]] = defaultdict(list)

    def add(self, name: str, df: pd.DataFrame) -> list[pd.DataFrame]:
        key = self.store.schema[name]["primary_key"]
        self.pieces[name] += self._new(name, [df])
        if key is not None:
            self.asked[name].append(Among(key, distinct_index(df[key], f"{name}.{key}")))
        return [df]

    def fetch(self, name: str, among: Among, columns: set[str]) -> list[pd.DataFrame]:
        known = [piece[is_among(piece, among, name)] for piece in self.pieces[name]]
        for earlier in self.asked[name]:
            if earlier.column == among.column:
                among = among._replace(
                    keys=among.keys[~is_among(among.keys.to_frame(name=among.column), earlier, name)]
                )
        found = self._new(name, rows_among(self.store.rows[name], among, columns, self.room))
        self.room -= sum(map(len, found))
        if found:
            self.pieces[name] += found
            self.asked[name].append(among)
        return known + found

    def _new(self, name: str, pieces: list[pd.DataFrame]) -> list[pd.DataFrame]:
        for earlier in self.asked[name]:
            pieces = [piece[~is_among(piece, earlier, name)] for piece in pieces]
        return pieces
