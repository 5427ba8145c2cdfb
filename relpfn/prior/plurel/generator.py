"""Synthetic tables and databases after PluRel (Kothapalli et al., 2026): a schema, then links, then columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.random import Generator

from relpfn.data.database import Database
from relpfn.data.table import Table
from relpfn.prior.plurel.graphs import SCHEMA_LAYOUTS, sample_dag
from relpfn.prior.plurel.links import sample_links
from relpfn.prior.plurel.scm import Node, Parent, finish, sample_columns, sample_levels
from relpfn.settings import Settings

Seed = int | Sequence[int] | Generator
EPOCH, DAYS = np.datetime64("1990-01-01", "us"), 35 * 365


@dataclass(frozen=True)
class Sizes(Settings):
    """Inclusive ranges. The defaults are PluRel's."""

    tables: tuple[int, int] = (3, 20)
    columns: tuple[int, int] = (3, 40)
    entity_rows: tuple[int, int] = (500, 1000)
    activity_rows: tuple[int, int] = (2000, 5000)


@dataclass(frozen=True)
class TableSpec:
    """A table to fill. An activity table has many rows, in time order; an entity table has few, and no time."""

    numbers: int = 0
    categories: int = 0
    foreign_keys: Mapping[str, str] = field(default_factory=dict)
    is_activity: bool = False


REL_SALT = {
    "address": TableSpec(categories=2),
    "customer": TableSpec(foreign_keys={"address_id": "address"}),
    "salesdocument": TableSpec(categories=11, is_activity=True),
    "salesdocumentitem": TableSpec(
        categories=6,
        foreign_keys={"salesdocument_id": "salesdocument"}
        | dict.fromkeys(("sold_to", "ship_to", "bill_to", "payer"), "customer"),
        is_activity=True,
    ),
}


def sample_table(seed: Seed, columns: int, rows: int = 150) -> pd.DataFrame:
    """One table with no links. Its float columns are numbers, and its integer columns categories."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        _shown(rng, sample_columns(rng, rows, sample_levels(rng, columns), is_activity=True)), copy=False
    )


def sample_schema(rng: Generator, sizes: Sizes) -> dict[str, TableSpec]:
    count = int(rng.integers(*sizes.tables, endpoint=True))
    edges = sample_dag(rng, count, SCHEMA_LAYOUTS[rng.integers(len(SCHEMA_LAYOUTS))])
    widths = np.arange(sizes.columns[0], sizes.columns[1] + 1)
    schema = {}
    for table, width in enumerate(rng.choice(widths, count, p=(1 / widths) / (1 / widths).sum()).tolist()):
        categories = int(rng.binomial(width, 0.5))
        links = {f"table{parent}_id": f"table{parent}" for parent in np.flatnonzero(edges[:, table])}
        schema[f"table{table}"] = TableSpec(width - categories, categories, links, is_activity=not edges[table].any())
    return schema


def sample_database(
    seed: Seed = 0, sizes: Sizes | None = None, schema: Mapping[str, TableSpec] | None = None
) -> Database:
    """A database on a random schema, or on `schema`, which lists parents before their children."""
    rng, sizes = np.random.default_rng(seed), sizes or Sizes()
    start, end = EPOCH + np.sort(rng.choice(DAYS, 2, replace=False)) * np.timedelta64(1, "D")
    tables: dict[str, Table] = {}
    nodes: dict[str, list[Node]] = {}
    for name, spec in (schema or sample_schema(rng, sizes)).items():
        if unknown := set(spec.foreign_keys.values()) - set(tables):
            raise ValueError(f"Table {name!r} refers to {unknown.pop()!r}, which must come before it in the schema.")
        rows = int(rng.integers(*(sizes.activity_rows if spec.is_activity else sizes.entity_rows), endpoint=True))
        links = {key: sample_links(rng, rows, len(tables[parent].df)) for key, parent in spec.foreign_keys.items()}
        parents = [Parent(nodes[spec.foreign_keys[key]], link) for key, link in links.items()]
        levels = rng.permutation(np.append(np.zeros(spec.numbers, int), rng.integers(2, 11, spec.categories)))
        nodes[name] = sample_columns(rng, rows, levels, spec.is_activity, parents)
        shown = _shown(rng, nodes[name])
        times = {"date": start + np.arange(rows) * ((end - start) // rows)} if spec.is_activity else {}
        tables[name] = Table(
            pd.DataFrame({"id": np.arange(rows)} | links | times | shown, copy=False),
            primary_key="id",
            foreign_keys=spec.foreign_keys,
            time_column="date" if times else None,
            categorical=[column for column, level in zip(shown, levels, strict=True) if level],
        )
    return Database(tables, trusted=True)


def _shown(rng: Generator, nodes: Sequence[Node]) -> dict[str, np.ndarray]:
    return {f"x{index}": finish(rng, node) for index, node in enumerate(nodes)}
