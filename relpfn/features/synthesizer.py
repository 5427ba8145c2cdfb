"""DFS as one fit/transform object: the same columns each time, from any copy of the database."""

import json
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from relpfn.data.database import Database
from relpfn.data.dates import NEVER, from_ticks
from relpfn.data.durations import as_duration
from relpfn.data.table import DataError, DataWarning, Table, require_columns
from relpfn.features.flatten import locate, to_frame
from relpfn.features.history import take
from relpfn.features.plan import Plan, Primitives, make_plan
from relpfn.features.synthesis import Feature, Synthesis

EARLIER = "earlier_labels"


class FeatureSynthesizer(TransformerMixin, BaseEstimator):
    """Features of rows that name an entity and a cutoff. Types, windows and categories are fixed at `fit`."""

    def __init__(
        self,
        db: Database,
        entity: str,
        key: str | None = None,
        time: str | None = None,
        primitives: Primitives = "rich",
        depth: int = 2,
        target: str | Sequence[str] = (),
        horizon: str | None = None,
        links: Mapping[str, str] | None = None,
        columns: Sequence[str] = (),
    ) -> None:
        self.db = db
        self.entity = entity
        self.key = key
        self.time = time
        self.primitives = primitives
        self.depth = depth
        self.target = target
        self.horizon = horizon
        self.links = links
        self.columns = columns

    def fit(self, rows: pd.DataFrame, y: pd.Series | None = None) -> Self:
        """`y` is numbers, or classes as a pandas category. It is kept out of the features until it is known."""
        positions, cutoffs = self.locate(rows)
        self._check_existence(self.db, positions, cutoffs)
        self.schema_ = {name: table.schema for name, table in self.db.tables.items()}
        self.labels_, self.kept_ = None, None
        hidden = [self.target] if isinstance(self.target, str) else list(self.target)
        if y is not None:
            codes = (y.cat.codes if y.dtype == "category" else y).to_numpy()
            self.labels_ = self._earlier_labels(rows, positions, cutoffs, codes)
            hidden = self._answer_columns(positions, codes, y.name)
        db = self.with_labels(self.db)
        self.plan_ = make_plan(db, self.entity, int(cutoffs.max()), self.primitives, self.depth, hidden)
        return self

    def keep(self, names: Collection[str]) -> Self:
        """From now on, compute these features only."""
        self.kept_ = set(names)
        return self

    def transform(self, rows: pd.DataFrame, db: Database | None = None) -> pd.DataFrame:
        """One row of features for each of `rows`. `db` may be a newer copy of the database."""
        return to_frame(self.features(rows, db), rows.index)

    def features(self, rows: pd.DataFrame, db: Database | None = None) -> Iterator[Feature]:
        """The columns of `transform`, one at a time."""
        check_is_fitted(self, "plan_")
        db = self.with_labels(self._as_at_fit(self.db if db is None else db))
        positions, cutoffs = locate(db, rows, self.entity, self.key, self.time)
        self._check_existence(db, positions, cutoffs)
        found = Synthesis(db, self.plan_).features(positions, cutoffs)
        return (feature for feature in found if self.kept_ is None or feature.name in self.kept_)

    def locate(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position in the entity table, and its cutoff."""
        return locate(self.db, rows, self.entity, self.key, self.time)

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What a model file must hold to `restore` this: entries for its JSON header, and arrays."""
        settings = {name: value for name, value in self.get_params(deep=False).items() if name != "db"}
        settings["horizon"] = None if self.horizon is None else str(self.horizon)
        arrays = {}
        if self.labels_ is not None:
            labels = json.dumps({column: values.tolist() for column, values in self.labels_.items()})
            arrays["labels"] = np.frombuffer(labels.encode(), np.uint8)  # a header may not exceed 100 MB
        return {"settings": settings, "schema": self.schema_, "plan": asdict(self.plan_)}, arrays

    @classmethod
    def restore(cls, db: Database, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """`header` and `arrays` may come from any released format, and hold other entries too."""
        restored = cls(db, **header["settings"])
        restored.schema_, restored.plan_ = header["schema"], TypeAdapter(Plan).validate_python(header["plan"])
        restored.labels_ = pd.DataFrame(json.loads(arrays["labels"].tobytes())) if "labels" in arrays else None
        restored.kept_ = None
        return restored

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))  # shares the database, which nothing changes

    def known_at(self, rows: pd.DataFrame, cutoffs: np.ndarray) -> np.ndarray | None:
        """When each row's label is known, if that has been stated."""
        stated = []
        if self.time is not None and self.horizon is not None:
            stated.append(cutoffs + as_duration(self.horizon, "horizon"))
        if self.time is not None and "window_end" in rows:
            stated.append(self.db.ticks(rows["window_end"], "rows.window_end"))
            if (stated[-1] <= cutoffs).any():
                raise DataError(
                    f"rows.window_end must come after rows.{self.time}: a label is about the time after its cutoff."
                )
        return np.max(stated, axis=0) if stated else None

    def _as_at_fit(self, db: Database) -> Database:
        """`db` with the keys and time columns of the fit, whatever has been inferred for it since."""
        if {name: table.schema for name, table in db.tables.items()} == self.schema_ and list(db.tables) == list(
            self.schema_
        ):
            return db
        for name in self.schema_.keys() - db.tables.keys():
            raise DataError(f"Table {name!r} was there at fit, and is missing from this database.")
        return Database({name: db.tables[name].df for name in self.schema_}, self.schema_)

    def _earlier_labels(
        self, rows: pd.DataFrame, positions: np.ndarray, cutoffs: np.ndarray, codes: np.ndarray
    ) -> pd.DataFrame | None:
        known = self.known_at(rows, cutoffs)
        if known is None or self.primitives == "paper":
            return None
        found = positions >= 0
        keys = self.db.keys_of(self.entity)[positions[found]]
        # A window is open up to its end, so its label is visible from that very moment.
        return pd.DataFrame({"key": keys, "known": known[found] - 1, "label": codes[found]})

    def with_labels(self, db: Database) -> Database:
        """`db` with the training labels as one more table, if they are features."""
        if self.labels_ is None:
            return db
        df = self.labels_.assign(known=from_ticks(self.labels_["known"].to_numpy(), db.zoned))
        name = EARLIER + "_" * sum(table.startswith(EARLIER) for table in self.schema_)
        several = ["label"] if df["label"].max() > 1 else []
        return db.with_child(name, Table(df, None, {"key": self.entity}, "known", categorical=several))

    def _answer_columns(self, positions: np.ndarray, codes: np.ndarray, label_name: object) -> list[str]:
        """Columns of the entity table that are the label: stated, named like it, or equal to it up to spelling."""
        table, found = self.db.tables[self.entity], positions >= 0
        hidden = [self.target] if isinstance(self.target, str) else list(self.target)
        require_columns(table.df, self.entity, hidden)
        for column in (column for column in table.attributes if column not in hidden):
            if column == label_name:
                hidden.append(column)
            elif _same_partition(table.df[column].iloc[positions[found]], codes[found]):
                hidden.append(column)
                message = f"{self.entity}.{column} is the label under another name, a leak. No feature reads it."
                warnings.warn(message, DataWarning, stacklevel=3)
        return hidden

    def _check_existence(self, db: Database, positions: np.ndarray, cutoffs: np.ndarray) -> None:
        absent = take(db.times_of(self.entity), positions, NEVER) >= cutoffs
        if absent.any():
            warnings.warn(
                f"{absent.sum()} of {len(absent)} rows name an entity that is not in {self.entity!r} before their "
                "cutoff, so they have no features. For a row that has just arrived, put the cutoff a second later.",
                DataWarning,
                stacklevel=3,
            )


def _same_partition(values: pd.Series, codes: np.ndarray) -> bool:
    levels = pd.factorize(values.astype(str) if values.dtype == object else values, use_na_sentinel=False)[0]
    return bool((levels == pd.factorize(codes)[0]).all())
