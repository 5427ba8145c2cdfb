"""`Database.read`: hold a source's tables in memory if they fit, and leave the large ones where they are."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from relpfn.data.database import Database
from relpfn.data.frames import as_named_frames
from relpfn.data.infer import Stated
from relpfn.data.large.database import LargeDatabase
from relpfn.data.large.first_look import DerivedKey, first_look
from relpfn.data.large.rows import StoredRows
from relpfn.data.sources import open_source
from relpfn.data.sources.declared import with_declared_keys
from relpfn.data.sources.stored import QueriedTable, StoredTable, pick
from relpfn.data.table import DataWarning

MAX_CELLS = 100_000_000  # held in memory, unless the environment's RELPFN_MAX_CELLS says otherwise


def read_database(
    source: Any, overrides: Stated, tables: Sequence[str] | None, encoding: str, trusted: bool
) -> Database:
    if not isinstance(source, str | Path | sql.URL | sql.Engine):
        frames = as_named_frames(source)
        return Database({name: frames[name] for name in pick(list(frames), tables)}, overrides, trusted=trusted)
    with open_source(source, overrides, tables, encoding) as (stored, stated):
        large = _large_tables(stored)
        frames = {name: table.read() for name, table in stored.items() if name not in large}
        if large:
            try:
                return LargeDatabase(first_look(stored, frames, large, stated), trusted)
            except DerivedKey as key:
                message = f"The store cannot look rows up by {key}, so all tables are read into memory."
                warnings.warn(f"{message} A view with a one-column key avoids that.", DataWarning, stacklevel=3)
            frames = {name: large[name].whole() if name in large else frames[name] for name in stored}
    return Database(*with_declared_keys(stored, frames, stated), trusted=trusted)


def _large_tables(stored: Mapping[str, StoredTable]) -> dict[str, StoredRows]:
    """Those that are left over when the smaller ones have been given room."""
    queried = [StoredRows(table, table.count()) for table in stored.values() if isinstance(table, QueriedTable)]
    room, large = float(os.environ.get("RELPFN_MAX_CELLS", MAX_CELLS)), {}
    for rows in sorted(queried, key=lambda rows: rows.cells):
        room -= rows.cells
        if room < 0:
            large[rows.name] = rows
    return large
