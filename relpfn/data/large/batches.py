"""Cut entities into batches whose rows fit in memory, and fetch each batch without a scan of its own."""

from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from relpfn.data.keys import find_rows
from relpfn.data.large.reach import Path, Reach, Step, table_at
from relpfn.data.large.regrouped import Groups
from relpfn.data.large.rows import StoredRows, TooManyRows
from relpfn.data.large.store import Start, Store
from relpfn.data.table import DataError

BATCH_CELLS = 25_000_000  # what a batch is meant to hold
MAX_ROWS = 40_000_000  # what a batch may hold, since some entities have far more rows than others
MAX_KEYS = 50_000_000  # that are held, to sample a table or to regroup its children
GROUPS = 500
FEW = 2  # batches that may each scan a table, since a copy costs about as much


class Batches:
    def __init__(self, store: Store, readable: Mapping[str, Collection[str]]) -> None:
        """A copy holds the `readable` columns, so that it serves labels and features alike."""
        self.store, self.readable = store, readable
        self._ranks: dict[str, np.ndarray] = {}
        self._groups: dict[tuple[str, Step | None], Groups] = {}

    def split(self, reach: Reach, positions: np.ndarray) -> list[np.ndarray]:
        """Distinct `positions` in the entity table, as batches. Those that share a far-reaching parent go together."""
        positions = positions[np.argsort(self._rank(reach.entity)[positions], kind="stable")]
        cost = np.zeros(len(positions))
        for path in reach.paths:
            cells = self._fan_out(path) * len(self.store.columns_for(reach, table_at(path, reach.entity)))
            if len(path) > 1 and not path[0].down:  # paid once for each parent
                self._check_parent(reach.entity, path)
                cost += cells * ~self.store.column(reach.entity, path[0].key).iloc[positions].duplicated().to_numpy()
            else:
                cost += cells
        number = np.cumsum(cost) // BATCH_CELLS
        batches = np.split(positions, np.flatnonzero(np.diff(number)) + 1)
        if len(batches) > FEW:
            self._regroup(reach)
        return batches

    def fetch(
        self, reach: Reach, positions: np.ndarray, others_for: Callable[[np.ndarray], list[Start]]
    ) -> Iterator[tuple[np.ndarray, dict[str, pd.DataFrame]]]:
        """The batch with its frames; or its halves, if it turns out to be too large."""
        keys = self.store.keys_of(reach.entity)[positions]
        try:
            frames, link = self.store.gather([(reach, keys), *others_for(positions)], MAX_ROWS), None
        except TooManyRows as error:
            link = str(error)
        if link is None:
            yield positions, frames
        elif len(positions) == 1:
            raise _too_far(f"Row {keys.tolist()[0]!r} of {reach.entity!r}", link)
        else:
            for half in np.array_split(positions, 2):
                yield from self.fetch(reach, half, others_for)

    def _fan_out(self, path: Path) -> float:
        """How many rows lie at the end of `path`, on average."""
        sizes = {name: max(1, rows.size) for name, rows in self.store.rows.items()}
        if path and not path[-1].down and not isinstance(self.store.rows[path[-1].parent], StoredRows):
            return 0.0  # parents that fit in memory, and that many rows share
        return float(np.prod([sizes[step.child] / sizes[step.parent] for step in path if step.down]))

    def _check_parent(self, entity: str, path: Path) -> None:
        if self._fan_out(path) > MAX_ROWS:
            last = next(step for step in reversed(path) if step.down)
            raise _too_far(f"By way of {entity}.{path[0].key}, each row of {entity!r}", f"{last.child}.{last.key}")

    def _rank(self, name: str) -> np.ndarray:
        """Each row's place in the order of batches: by its busiest parent, if it has one, and then by its key."""
        if name not in self._ranks:
            keys = self.store.keys_of(name)
            order = keys.argsort() if keys.dtype == np.int64 else np.arange(len(keys))
            if key := self._link_to_busiest_parent(name):
                parent = self.store.keys_of(self.store.schema[name]["foreign_keys"][key])
                parents = find_rows(self.store.column(name, key), parent, f"{name}.{key}")
                order = order[np.argsort(parents[order], kind="stable")]
            self._ranks[name] = np.argsort(order)
        return self._ranks[name]

    def _link_to_busiest_parent(self, name: str) -> str | None:
        """The link to the parent whose rows each have most children in large tables."""
        large = [rows for rows in self.store.rows.values() if isinstance(rows, StoredRows)]
        children_each = {}
        for key, parent in self.store.schema[name]["foreign_keys"].items():
            below = [rows for rows in large if parent in self.store.schema[rows.name]["foreign_keys"].values()]
            if below and parent != name:
                children_each[key] = sum(rows.size for rows in below) / max(1, self.store.rows[parent].size)
        return max(children_each, key=children_each.__getitem__, default=None)

    def _regroup(self, reach: Reach) -> None:
        """Copy each large table that the batches could not otherwise find their rows in."""
        shortest = {path[-1]: path for path in reversed(reach.paths) if path}
        for step, path in reversed(shortest.items()):
            rows = self.store.rows[step.child]
            if not step.down or not isinstance(rows, StoredRows) or self.store.rows[step.parent].size > MAX_KEYS:
                continue
            above = path[-2] if len(path) > 1 and path[-2].down else None
            in_order = above is None and self._link_to_busiest_parent(step.parent) is None
            if not rows.table.seeks(rows.stored_as[step.key], self.store.keys_of(step.parent), in_order):
                columns = {*self.store.columns_for(reach, step.child), *self.readable[step.child]}
                rows.regroup(step.key, self._group(step.parent, above), columns)

    def _group(self, name: str, above: Step | None) -> Groups:
        """Groups of a table's keys: by their own rank, or by that of the parent that they are reached from."""
        if (name, above) not in self._groups:
            if above is None:
                numbers = (1 + self._rank(name) * GROUPS // max(1, self.store.rows[name].size)).astype(np.int16)
            else:
                numbers = self._group(above.parent, None).of(self.store.column(name, above.key), f"{name}.{above.key}")
            self._groups[name, above] = Groups(self.store.keys_of(name), numbers)
        return self._groups[name, above]


def _too_far(who: str, link: str) -> DataError:
    return DataError(
        f"{who} reaches more than {MAX_ROWS:,} rows through {link}, which is too many for one batch. "
        "Pass depth=1, or leave that link out of the schema's foreign_keys."
    )
