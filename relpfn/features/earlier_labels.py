"""The training labels as one more table of the database, each visible once its window has closed."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relpfn.data.database import Database
from relpfn.data.dates import from_ticks
from relpfn.data.table import Table

NAME = "earlier_labels"
MOST = 200_000  # a fitted model has to carry them


@dataclass(frozen=True)
class EarlierLabels:
    df: pd.DataFrame  # `key`, `known` in ticks, `label`, and any further keys
    are_classes: bool  # of which there are more than two, so that their mean is no share

    def add_to(self, db: Database, entity: str, links: Mapping[str, str]) -> Database:
        df = self.df.assign(known=from_ticks(self.df["known"].to_numpy(), db.zoned))
        name = NAME + "_" * sum(table.startswith(NAME) for table in db.tables)
        keys = {"key": entity} | {key: table for key, table in links.items() if key in df}
        return db.with_child(name, Table(df, None, keys, "known", categorical=["label"] if self.are_classes else []))

    def export(self) -> dict[str, np.ndarray]:
        content = {"are_classes": self.are_classes, "columns": {c: values.tolist() for c, values in self.df.items()}}
        return {NAME: np.frombuffer(zlib.compress(json.dumps(content).encode()), np.uint8)}

    @classmethod
    def restore(cls, arrays: Mapping[str, Any]) -> "EarlierLabels | None":
        if NAME in arrays:
            content = json.loads(zlib.decompress(arrays[NAME].tobytes()))
            return cls(pd.DataFrame(content["columns"]), content["are_classes"])
        if "labels" in arrays:  # format 1
            df = pd.DataFrame(json.loads(arrays["labels"].tobytes()))
            return cls(df, bool(df["label"].max() > 1))
        return None
