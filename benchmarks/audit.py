"""How many planted leaks the audit catches: `python -m benchmarks.audit [<folder>]`.

Each table with a history gets six columns that were overwritten from that history, as an application would keep them.
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import relpfn

FEWEST_ROWS, FEWEST_ACTIVE = 300, 150  # of a table to plant in


def overwritten_columns(rng: Generator, keys: pd.Series, owners: pd.Series, times: pd.Series) -> dict[str, pd.Series]:
    """For rows with these `keys`, from events with these `owners` and `times`. Empty if they make no history."""
    midway, end = times.quantile(0.6), times.max() + pd.Timedelta("1s")
    span = end - times.quantile(0.05)
    is_active = keys.isin(owners[times.between(midway - span / 4, midway, inclusive="neither")])
    come_at_once = (times.groupby(owners).nunique() == 1).mean() > 0.99  # as an order's lines do, so nothing leaks
    if come_at_once or is_active.sum() < FEWEST_ACTIVE:
        return {}
    last, count = keys.map(times.groupby(owners).max()), keys.map(owners.value_counts()).fillna(0)
    has_left, is_mistaken = end - last > span / 5, rng.random(len(keys)) < 0.05
    tier = np.digitize(count, count[is_active].quantile([0.5, 0.85]))
    return {
        "last event": last,
        "noisy last login": (last + span * rng.exponential(0.05, len(keys))).clip(upper=end),
        "count": count,
        "noisy count": count * rng.lognormal(0, 0.3, len(keys)),
        "tier": pd.Series(tier, keys.index).astype(str),
        "noisy status": has_left != is_mistaken,
    }


def plant(db: relpfn.Database) -> Iterator[dict[str, Any]]:
    """A row for each planted column."""
    rng = np.random.default_rng(0)
    for name, table in db.tables.items():
        histories = [(db.tables[child], link) for child, link in db.children(name) if child != name]
        dated = [(events, link) for events, link in histories if events.time_column]
        if not dated or len(table.df) < FEWEST_ROWS:
            continue
        events, link = max(dated, key=lambda history: len(history[0].df))
        kinds = overwritten_columns(rng, table.df[table.primary_key], events.df[link], events.df[events.time_column])
        planted = {f"x{number}": values for number, values in enumerate(kinds.values())}  # names must give no hint
        left_out = relpfn.Database(db.tables | {name: replace(table, df=table.df.assign(**planted))}).left_out(name)
        for kind, column in zip(kinds, planted, strict=True):
            yield {"table": name, "kind": kind, "caught": column in left_out}


def main(folder: str | None) -> None:
    if folder:
        schemas = sorted(Path(folder).glob("relational/*/schema.yaml"))
        databases = {path.parent.name: relpfn.Database.read(path.parent) for path in schemas}
    else:
        databases = {"lahman": relpfn.load_lahman()}
    rows = []
    for name, db in databases.items():
        started = time.process_time()
        honest = [f"{table}.{column}" for table in db.tables for column in db.left_out(table)]
        print(f"{name}: {time.process_time() - started:.1f} s; of its own columns, left out {honest or 'none'}")
        rows += [{"database": name} | row for row in plant(db)]
    found = pd.DataFrame(rows)
    print(f"Caught {found['caught'].sum()} of {len(found)} planted columns. Missed:")
    print(found[~found["caught"]].drop(columns="caught").to_string(index=False))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
