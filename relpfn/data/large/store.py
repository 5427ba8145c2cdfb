"""All the tables of a large database, and the frames that a set of entities needs from them."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from relpfn.data.keys import distinct_index, index_keys
from relpfn.data.large.reach import Path, Reach, Schema, Step, end_of
from relpfn.data.large.rows import Rows, is_among, rows_among
from relpfn.data.sources.stored import POSITION, Among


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

    def gather(self, reach: Reach, start: pd.Index | pd.DataFrame, limit: float = np.inf) -> dict[str, pd.DataFrame]:
        """For each table, the rows that are reached from `start`: keys of entities, or their rows."""
        gathering = _Gathering(self, reach, limit)
        if isinstance(start, pd.DataFrame):
            gathering.begin_with(start)
        else:
            gathering.follow((), Among(self.schema[reach.entity]["primary_key"], start))
        for path in reach.paths[1:]:
            gathering.follow(path, self._among(path[-1], gathering.at[path[:-1]]))
        return {name: self._joined(name, gathering.pieces[name], len(gathering.asked[name]) > 1) for name in self.rows}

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
    """Rows as they are found. No row is fetched, or kept, twice."""

    def __init__(self, store: Store, reach: Reach, limit: float) -> None:
        self.store, self.reach, self.room = store, reach, limit
        self.pieces: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self.asked: dict[str, list[Among]] = defaultdict(list)
        self.at: dict[Path, list[pd.DataFrame]] = {}

    def begin_with(self, df: pd.DataFrame) -> None:
        name, key = self.reach.entity, self.store.schema[self.reach.entity]["primary_key"]
        self.pieces[name], self.at[()] = [df], [df]
        if key is not None:
            self.asked[name].append(Among(key, distinct_index(df[key], f"{name}.{key}")))

    def follow(self, path: Path, among: Among) -> None:
        name = end_of(path, self.reach.entity)
        known = [piece[is_among(piece, among, name)] for piece in self.pieces[name]]
        keys = among.keys
        for earlier in self.asked[name]:
            if earlier.column == among.column:
                keys = keys[~is_among(keys.to_frame(name=among.column), earlier, name)]
        found = rows_among(self.store.rows[name], Among(among.column, keys), self._columns(name), self.room)
        for earlier in self.asked[name]:
            found = [piece[~is_among(piece, earlier, name)] for piece in found]
        self.room -= sum(map(len, found))
        self.at[path] = known + found
        if found:
            self.pieces[name] += found
            self.asked[name].append(Among(among.column, keys))

    def _columns(self, name: str) -> set[str]:
        return self.store.columns_for(self.reach, name)
