"""DFS as one fit/transform object: the same columns each time, from any copy of the database."""

import warnings
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from relpfn.data.database import Database
from relpfn.data.dates import NEVER
from relpfn.data.durations import as_duration
from relpfn.data.table import DataError, DataWarning, require_columns
from relpfn.features import earlier_labels
from relpfn.features.batched import Asked, features_in_batches, is_large
from relpfn.features.drift import TableState, Watch, take_stock
from relpfn.features.earlier_labels import EarlierLabels
from relpfn.features.feature import Feature, Wanted
from relpfn.features.flatten import locate, to_frame
from relpfn.features.history import take
from relpfn.features.pairs import Fact, Pairs, find_links, learn_fact
from relpfn.features.plan import Plan, Primitives, make_plan
from relpfn.features.synthesis import Synthesis
from relpfn.features.timing import calendar, repeated_cycles

if TYPE_CHECKING:
    from relpfn.data.large.database import LargeDatabase

ADDED_BY_MAKE_LABELS = ("label", "window_end", "known_at")
FEW_LABELS = 20


class FeatureSynthesizer(TransformerMixin, BaseEstimator):
    """Features of rows that name an entity and a cutoff. Types, windows and categories are fixed at `fit`.

    Args:
        db, entity, key, time, primitives, depth, target: As in `relpfn.dfs`.
        horizon: How long after its cutoff a label is known, such as "90 days". With it, or with the `window_end`
            column of `make_labels`, an entity's earlier labels become features.
        links: Further keys in the rows, each with the table that it refers to.
        columns: Further columns of the rows, which hold facts that are known at the cutoff.
        earlier_labels: Whether earlier labels may become features.
    """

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
        earlier_labels: bool = True,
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
        self.earlier_labels = earlier_labels

    def fit(self, rows: pd.DataFrame, y: Any = None) -> Self:
        """`y` holds numbers or classes, or names their column in `rows`. No feature sees a label before it is known."""
        db, links = self.db, dict(self.links or {})
        positions, cutoffs = locate(db, rows, self.entity, self.key, self.time)
        if not len(rows):
            raise DataError("rows is empty, so there is nothing to fit.")
        labels = _as_labels(rows, y)
        self._check_columns(db.sample, rows, labels)
        linked = find_links(db, rows, links, strict=True)
        self.facts_ = {column: learn_fact(rows[column]) for column in _as_list(self.columns)}
        self.labels_, hidden = None, _as_list(self.target)
        if labels is not None:
            self.labels_ = self._earlier_labels(db, rows, {"key": positions} | linked, cutoffs, labels)
            hidden = self._answer_columns(db, positions, labels)
        last_cutoff = int(cutoffs.max())
        plan = make_plan(
            self.with_labels(db.sample), self.entity, last_cutoff, self.primitives, self.depth, hidden, links.values()
        )
        self.plan_, self.wanted_ = replace(plan, sees_itself=True), Wanted()
        self.cycles_ = repeated_cycles(cutoffs) if plan.calendar else []
        self.schema_ = db.schema
        self.states_ = {} if db.trusted else take_stock(db.sample, plan, last_cutoff)
        self._fitted_on: Database | None = db
        return self

    def keep(self, names: Collection[str] | None) -> Self:
        """From now on, compute these features only. None brings all of them back."""
        self.wanted_ = Wanted(names)
        return self

    def transform(self, rows: pd.DataFrame, db: Database | None = None) -> pd.DataFrame:
        """One row of features for each of `rows`. `db` may be a newer copy of the database."""
        return to_frame(self.features(rows, db), rows.index)

    def features(self, rows: pd.DataFrame, db: Database | None = None) -> Iterator[Feature]:
        """The columns of `transform`, one at a time."""
        check_is_fitted(self, "plan_")
        db = self._as_at_fit(self.db if db is None else db)
        return self._in_batches(db, rows) if is_large(db) else self._chosen(db, rows)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of `transform`."""
        check_is_fitted(self, "plan_")
        key = self.key or self.db.tables[self.entity].primary_key
        # One row without keys: with none at all, nothing would tell whether there are cutoffs.
        nobody = pd.DataFrame(dict.fromkeys([key, *(self.links or ()), *self.facts_], [None]))
        if self.time is not None:
            nobody[self.time] = pd.Timestamp(0, tz="UTC" if self.db.zoned else None)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return np.array([feature.name for feature in self.features(nobody)], object)

    def locate(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position in the entity table, and its cutoff."""
        return locate(self.db, rows, self.entity, self.key, self.time)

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

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What a model file must hold to `restore` this: entries for its JSON header, and arrays."""
        settings = {name: value for name, value in self.get_params(deep=False).items() if name != "db"}
        settings["horizon"] = None if self.horizon is None else str(self.horizon)
        header = {
            "settings": settings,
            "schema": self.schema_,
            "plan": asdict(self.plan_),
            "facts": self.facts_,
            "cycles": self.cycles_,
            "states": {name: asdict(state) for name, state in self.states_.items()},
        }
        return header, {} if self.labels_ is None else self.labels_.export()

    @classmethod
    def restore(cls, db: Database, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """`header` and `arrays` may come from any released format, and hold other entries too."""
        restored = cls(db, **header["settings"])
        restored.schema_, restored.plan_ = header["schema"], TypeAdapter(Plan).validate_python(header["plan"])
        restored.facts_ = {column: Fact(*fields) for column, fields in header.get("facts", {}).items()}
        restored.cycles_, restored.labels_ = header.get("cycles", []), EarlierLabels.restore(arrays)
        restored.states_ = {name: TableState(**fields) for name, fields in header.get("states", {}).items()}
        restored.wanted_, restored._fitted_on = Wanted(), None
        if "states" not in header:  # format 1 took every row and column to be known with its parent
            restored._report_unaudited(db)
            restored.schema_ = {
                n: entry | {"fixed": list(entry["foreign_keys"])} for n, entry in header["schema"].items()
            }
        return restored

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))  # shares the database, which nothing changes

    def _chosen(self, db: Database, rows: pd.DataFrame) -> Iterator[Feature]:
        return self.wanted_.choose(self._synthesize(db, rows))

    def _in_batches(self, db: "LargeDatabase", rows: pd.DataFrame) -> Iterator[Feature]:
        positions, cutoffs = locate(db, rows, self.entity, self.key, self.time)
        require_columns(rows, "rows", [*(self.links or ()), *self.facts_])
        if db is not self._fitted_on:  # a batch is too small to show that a copy is broken
            deque(self._chosen(db.sample, rows.iloc[:0]), maxlen=0)
        is_dated = db.tables[self.entity].time_column is not None
        too_early = is_dated and take(db.stamps_of(self.entity), positions, NEVER) > cutoffs
        self._report_absent(np.where(too_early, -1, positions))
        portable = copy(self)
        portable.db, portable._fitted_on = db.blank, None
        asked = Asked(rows, positions, self.links or {}, bool(self.facts_))
        return features_in_batches(db, self.plan_, self.wanted_, asked, portable._chosen)

    def _report_absent(self, entities: np.ndarray) -> None:
        if absent := int((entities < 0).sum()):
            warnings.warn(
                f"{absent} of {len(entities)} rows name an entity that is not in {self.entity!r} by their cutoff, "
                "so they have no features.",
                DataWarning,
                stacklevel=3,
            )

    def _synthesize(self, db: Database, rows: pd.DataFrame) -> Iterator[Feature]:
        """The features of `rows`, from a database that is read as the one at `fit` was."""
        links = self.links or {}
        positions, cutoffs = locate(db, rows, self.entity, self.key, self.time)
        require_columns(rows, "rows", [*links, *self.facts_])
        watch = Watch(db, self.states_, cutoffs, columns_too=db is not self._fitted_on)
        watch.check_rows(self.entity)
        synthesis = Synthesis(self.with_labels(db), self.plan_, self.wanted_, watch)
        pairs = Pairs(synthesis, positions, cutoffs)
        if db.whole:
            self._report_absent(pairs.entities)
        yield from synthesis.describe(self.entity, positions, cutoffs)
        yield from calendar("cutoff", cutoffs, self.cycles_)
        for key, linked in find_links(db, rows, links, strict=False).items():
            yield from pairs.of_link(key, links[key], linked)
        for column, fact in self.facts_.items():
            yield from pairs.of_fact(rows[column], fact)

    def _as_at_fit(self, db: Database) -> Database:
        """`db` with the keys and times of the fit, whatever has been inferred for it since."""
        if db is self._fitted_on:
            return db
        for name in self.schema_.keys() - db.tables.keys():
            raise DataError(f"Table {name!r} was there at fit, and is missing from this database.")
        return db.read_as(self.schema_)

    def with_labels(self, db: Database) -> Database:
        """`db` with the training labels as one more table, if they are features."""
        return db if self.labels_ is None else self.labels_.add_to(db, self.entity, self.links or {})

    def _check_columns(self, db: Database, rows: pd.DataFrame, labels: pd.Series | None) -> None:
        """Each column of the rows must have its use. The others are named."""
        named = [*(self.links or ()), *_as_list(self.columns)]
        require_columns(rows, "rows", named)
        answers = [*_as_list(self.target), *ADDED_BY_MAKE_LABELS, None if labels is None else labels.name]
        for column in (column for column in named if column in answers):
            raise DataError(f"rows.{column} belongs to the label, so it cannot be a feature too.")
        used = [self.key or db.tables[self.entity].primary_key, self.time, *named, *answers]
        # The rows may well be the entity table itself.
        unused = [c for c in rows if c not in used and c not in db.tables[self.entity].df]
        if labels is not None:
            unused = [
                c for c in unused if rows[c].head(100).astype(str).tolist() != labels.head(100).astype(str).tolist()
            ]
        if unused and not db.trusted:
            warnings.warn(
                f"No feature reads these columns of rows: {', '.join(map(str, unused))}. "
                "Name a key under links=, and a fact that is known at the cutoff under columns=.",
                DataWarning,
                stacklevel=3,
            )

    def _earlier_labels(
        self, db: Database, rows: pd.DataFrame, keys: dict[str, np.ndarray], cutoffs: np.ndarray, labels: pd.Series
    ) -> EarlierLabels | None:
        known = self.known_at(rows, cutoffs)
        if known is None or self.primitives == "paper" or not self.earlier_labels:
            return None
        if len(rows) > earlier_labels.MOST:
            message = f"Earlier labels are no features here, as a model keeps at most {earlier_labels.MOST:,} of them."
            warnings.warn(message, DataWarning, stacklevel=3)
            return None
        found = np.all([positions >= 0 for positions in keys.values()], axis=0)
        tables = {"key": self.entity, **(self.links or {})}
        df = pd.DataFrame({key: db.keys_of(tables[key])[positions[found]] for key, positions in keys.items()})
        # A window is open up to its end, so its label is visible from that very moment.
        df = df.assign(known=known[found] - 1, label=_as_numbers(labels)[found])
        return EarlierLabels(df, labels.dtype == "category" and len(labels.cat.categories) > 2)

    def _answer_columns(self, db: Database, positions: np.ndarray, labels: pd.Series) -> list[str]:
        """Columns of the entity table that are the label: stated, named like it, or equal to it up to spelling."""
        table, hidden = db.tables[self.entity], _as_list(self.target)
        require_columns(table.df, self.entity, hidden)
        found = np.flatnonzero(positions >= 0)
        numbers = _as_numbers(labels)[found]
        for column in (column for column in table.attributes if column not in hidden):
            if column == labels.name:
                hidden.append(column)
            elif _is_label(table.df[column].iloc[positions[found]], numbers):
                hidden.append(column)
                message = f"{self.entity}.{column} is the label under another name, a leak. No feature reads it."
                warnings.warn(message, DataWarning, stacklevel=3)
        return hidden

    def _report_unaudited(self, db: Database) -> None:
        planned = {name: plan for name, plan in self.plan_.tables.items() if name in db.tables and self.time}
        doubtful = [name for name in planned if name != self.entity and db.known.rows(name).source == "unknown"]
        doubtful += [f"{name}.{c}" for name, plan in planned.items() for c in db.left_out(name) if c in plan.kinds]
        if doubtful:
            message = f"This model was fitted on {', '.join(doubtful)}, which may leak (see db.audit()). Fit it again."
            warnings.warn(message, DataWarning, stacklevel=3)


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _as_labels(rows: pd.DataFrame, y: Any) -> pd.Series | None:
    """Numbers, or classes as a category."""
    if y is None:
        return None
    if isinstance(y, str):
        require_columns(rows, "rows", [y])
        y = rows[y]
    check_consistent_length(rows, y)
    labels = y if isinstance(y, pd.Series) else pd.Series(np.ravel(y))
    return labels if labels.dtype.kind in "iuf" else labels.astype("category")


def _as_numbers(labels: pd.Series) -> np.ndarray:
    if labels.dtype == "category":
        return np.asarray(labels.cat.codes.where(labels.notna()))
    return np.asarray(labels.to_numpy(float, na_value=np.nan))


def _is_label(values: pd.Series, labels: np.ndarray) -> bool:
    """Whether the values split the rows just as a few classes do, or put them in the order of a number."""
    classes = pd.factorize(labels, use_na_sentinel=False)[0]
    levels = pd.factorize(values.astype(str) if values.dtype == object else values, use_na_sentinel=False)[0]
    if not classes.any() or (levels != classes).any():
        return False
    if classes.max() < min(FEW_LABELS, len(classes) / 2):
        return True
    return (
        values.dtype.kind in "iuf" and abs(pd.Series(labels).corr(values.reset_index(drop=True), "spearman")) > 0.9999
    )
