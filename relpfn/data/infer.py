"""Infer keys and links from names, and check each guess against the values.

A doubtful link is left out, which is safe, and becomes a question.
"""

import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import pandas as pd
from pandas.api.types import is_hashable

from relpfn.data.columns import is_id_name, is_key_name, is_saved_index, words
from relpfn.data.keys import find_rows, index_keys
from relpfn.data.links import as_addresses, holds_addresses, keys_by
from relpfn.data.names import stem, table_stems
from relpfn.data.table import DataWarning, require_columns

NOT_LINK_WORDS = {"date", "time", "year", "month", "week", "day", "season", "period", "type", "status"}
PLACE_WORDS = {"postal", "postcode", "zip", "fax", "phone"}  # unique in a small table only by chance
HANDLE_WORDS = {"email", "mail", "username", "login", "handle", "slug"}
CUSTOMERS = {stem(word) for word in ("customer", "user", "client")}

Stated = dict[str, dict[str, Any]]
Frames = Mapping[str, pd.DataFrame]


class DeclaredLinks(dict[str, str]):
    """Links that a database declares. The table's other columns are still inferred."""


class StatedLinks(dict[str, str]):
    """Links that a schema states. They are all there are, but one that looks forgotten is asked about."""


def infer_keys(frames: Frames, stated: Stated) -> tuple[Stated, list[str]]:
    """`stated` with every table's primary and foreign keys filled in, and the questions left open.

    A link by another column than the parent's key adds a column to the frame, named like `buyer→email`.
    """
    inference = _Inference(frames, stated)
    for name, entry in inference.schema.items():
        if "primary_key" not in entry:
            entry["primary_key"] = inference.primary_key(name)
    inferred = []
    for name, entry in inference.schema.items():
        links = entry.get("foreign_keys", DeclaredLinks())
        entry["foreign_keys"] = dict(links)
        if isinstance(links, DeclaredLinks):
            entry["foreign_keys"] |= inference.links(name, ask=True)
            inferred.append(name)
        elif isinstance(links, StatedLinks):
            for column, parent in inference.links(name, ask=False).items():
                inference.ask(name, column, [parent], "foreign_keys, or ignore")
    for name in inferred:
        inference.link_by_other_columns(name)
    return inference.schema, inference.questions


def add_stated_lookups(frames: Frames, stated: Stated) -> None:
    """Add the columns that stated links such as `buyer→email` ask for."""
    for name, entry in stated.items():
        for column, parent in entry.get("foreign_keys", {}).items():
            if "→" in column and column not in frames[name] and parent in frames:
                own, _, theirs = column.partition("→")
                key = stated[parent].get("primary_key") or _Inference(frames, stated).primary_key(parent) or theirs
                require_columns(frames[name], name, [own])
                require_columns(frames[parent], parent, [theirs, key])
                stated[parent]["primary_key"] = key
                frames[name][column] = _look_up(frames, name, own, parent, theirs, key)


def is_unique(values: pd.Series) -> bool:
    head = values.head(1000)
    if values.dtype.kind in "bM" or not all(map(is_hashable, head.head(20))):
        return False
    return bool(head.is_unique and values.notna().all() and pd.Index(values).is_unique)


class _Inference:
    def __init__(self, frames: Frames, stated: Stated) -> None:
        self.frames, self.stated = frames, stated
        self.schema = {name: dict(stated[name]) for name in frames}
        self.questions: list[str] = []
        self._indexes: dict[str, pd.Index] = {}

    @cached_property
    def stems(self) -> dict[str, set[str]]:
        return table_stems(self.frames)

    @cached_property
    def mentions(self) -> dict[str, list[str]]:
        """Each table's columns that are named like a key of something."""
        return {name: [c for c in df if is_key_name(c) and stem(c)] for name, df in self.frames.items()}

    @property
    def keys(self) -> dict[str, str]:
        return {name: entry["primary_key"] for name, entry in self.schema.items() if entry["primary_key"]}

    def ask(self, name: str, column: str, parents: list[str], field: str = "foreign_keys") -> None:
        self.questions.append(
            f"Does {name}.{column} refer to {' or '.join(map(repr, parents))}? It is left unlinked. "
            f"Answer in the schema, under {name}: {field}."
        )

    def primary_key(self, name: str) -> str | None:
        df, links = self.frames[name], self.stated[name].get("foreign_keys", {})
        others = [other for other in self.frames if other != name]
        named = [column for column in df if is_key_name(column) and column not in links and not is_saved_index(column)]
        own = [column for column in named if stem(column) in {"", *self.stems[name]}]
        own.sort(key=lambda column: (not is_id_name(column), not stem(column)))
        mentioned = {stem(column) for other in others for column in self.mentions[other]}
        if own and self.stems[name] & mentioned:
            # Others refer to it, so if no candidate is unique, that is a fault to report.
            return str(next((column for column in own if is_unique(df[column])), own[0]))
        # A key with a name of its own (people.playerID) belongs to the table that has most of its values.
        taken = {about for other in others for about in self.stems[other]}
        unique = [column for column in named if stem(column) not in taken and is_unique(df[column])]
        owned = [column for column in unique if not any(self._outranks(other, name, column) for other in others)]
        shared = [
            column
            for column in owned
            if stem(column)
            and not PLACE_WORDS & set(words(column))
            and any(self._refers_to(other, name, column) for other in others)
        ]
        first = [column for column in owned if column == df.columns[0] and is_id_name(column)]
        bare = [  # stores.store
            column
            for column in df
            if stem(column) in self.stems[name]
            and any(column in self.frames[other] for other in others)
            and is_unique(df[column])
        ]
        return next(iter(shared + [column for column in own if column in unique] + first + bare), None)

    def links(self, name: str, ask: bool) -> dict[str, str]:
        """The links from the table's free columns to primary keys."""
        df, keys, links = self.frames[name], self.keys, {}
        names = {parent: {*self.stems[parent], stem(key)} - {""} for parent, key in keys.items()}
        for column in self._free_columns(name):
            exact = [parent for parent in keys if stem(column) in names[parent] and parent != name]
            if stem(column) == "parent" and name in keys:
                exact = exact or [name]
            if not is_key_name(column) and not exact:
                continue
            named = exact or [parent for parent in keys if _endings(column) & names[parent]]
            if not named and stem(column) in CUSTOMERS:
                named = [parent for parent in keys if CUSTOMERS & self.stems[parent] and parent != name]
            if not named and (not ask or (NOT_LINK_WORDS | PLACE_WORDS) & set(words(column))):
                continue
            values = _distinct(df[column])
            if values.empty:
                continue
            found = {parent: _share(values, self._index(parent), f"{name}.{column}") for parent in named or keys}
            fitting = [parent for parent, share in found.items() if share >= (0.5 if named else 0.95)]
            # Small integers fit any table's keys by chance. Text does not.
            is_named_key = bool(named) and (is_key_name(column) or column == keys[named[0]])
            certain = is_named_key or (values.dtype.kind == "O" and len(values) > 1)
            if len(fitting) == 1 and certain:
                links[column] = fitting[0]
            elif ask and len(exact) == 1 and is_id_name(column) and found[exact[0]] == 0:
                links[column] = exact[0]  # the database reports that it matches nothing
            elif ask and (fitting or named) and (is_id_name(column) or (fitting and named)):
                self.ask(name, column, fitting or named)
        return links

    def link_by_other_columns(self, name: str) -> None:
        """Link to tables that it is not yet joined to, by an email address or another column that is unique there."""
        df, entry = self.frames[name], self.schema[name]
        for parent, own, theirs in self._namesakes(name):
            if parent in entry["foreign_keys"].values() or name in self.schema[parent]["foreign_keys"].values():
                continue
            target = as_addresses(self.frames[parent][theirs]).dropna()
            distinct = _distinct(target)
            if len(distinct) < max(2, 0.9 * len(target)) or own in entry["foreign_keys"]:
                continue
            mine = as_addresses(df[own]).dropna()
            values = _distinct(mine)
            if values.empty or _share(values, index_keys(distinct, f"{parent}.{theirs}"), f"{name}.{own}") < 0.5:
                continue
            repeats = len(values) / len(mine) < len(distinct) / len(target)
            names_rows = is_key_name(own) or bool(HANDLE_WORDS & set(words(own))) or holds_addresses(values)
            key = self.schema[parent]["primary_key"] or (theirs if is_unique(self.frames[parent][theirs]) else None)
            if repeats and names_rows and key and len(distinct) == len(target):
                self.schema[parent]["primary_key"] = key
                df[f"{own}→{theirs}"] = _look_up(self.frames, name, own, parent, theirs, key)
                entry["foreign_keys"][f"{own}→{theirs}"] = parent
                entry["ignore"] = [*entry.get("ignore", ()), own]  # it is a key now, not a category
            elif (names_rows or len(values) > 20) and (repeats or (len(df), name) < (len(self.frames[parent]), parent)):
                self.ask(name, own, [parent], f"foreign_keys, as {own}→{theirs}: {parent}")

    def _namesakes(self, name: str) -> Iterator[tuple[str, str, str]]:
        """Each other table, with a column of this one and one of that one which are named or look alike."""
        df = self.frames[name]
        for own in self._free_columns(name):
            if (PLACE_WORDS - {"phone"}) & set(words(own)) or not (df[own].dtype.kind == "O" or is_key_name(own)):
                continue
            about, is_address = {stem(own), *_endings(own)}, holds_addresses(df[own])
            for parent, frame in self.frames.items():
                for theirs in self._free_columns(parent) if parent != name else ():
                    if stem(theirs) in about or (is_address and holds_addresses(frame[theirs])):
                        yield parent, own, theirs

    def _free_columns(self, name: str) -> list[str]:
        entry, df = self.schema[name], self.frames[name]
        taken = {entry["primary_key"], *entry.get("ignore", ()), *entry.get("categorical", ())}
        for key in entry.get("foreign_keys", ()):
            taken |= {key, *key.partition("→")[0].split("+")}
        return [c for c, dtype in df.dtypes.items() if c not in taken and stem(c) and dtype.kind not in "bMm"]

    def _index(self, name: str) -> pd.Index:
        if name not in self._indexes:
            key = self.schema[name]["primary_key"]
            self._indexes[name] = index_keys(self.frames[name][key], f"{name}.{key}")
        return self._indexes[name]

    def _outranks(self, other: str, name: str, column: str) -> bool:
        frame = self.frames[other]
        larger = (len(frame), name) > (len(self.frames[name]), other)
        return bool(stem(column)) and column in frame and larger and is_unique(frame[column])

    def _refers_to(self, other: str, name: str, column: str) -> bool:
        """Whether `other` has a column that is named after this one, and mostly holds its values."""
        return any(
            _share(_distinct(self.frames[other][mention]), index_keys(self.frames[name][column], column), other) >= 0.5
            for mention in self.mentions[other]
            if stem(mention).endswith(stem(column))
        )


def _endings(column: str) -> set[str]:
    """`ship_to_customer_id` may be about `to_customer` or `customer`."""
    parts = words(column)
    return {stem("_".join(parts[start:])) for start in range(1, len(parts))} - {""}


def _distinct(values: pd.Series) -> pd.Series:
    if not all(map(is_hashable, values.head(1000).dropna().head(20))):
        return values.head(0)
    return pd.Series(values.unique()).dropna()


def _share(values: pd.Series, index: pd.Index, where: str) -> float:
    return float((find_rows(values, index, where) >= 0).mean()) if len(values) else 0.0


def _look_up(frames: Frames, name: str, own: str, parent: str, theirs: str, key: str) -> pd.Series:
    values = as_addresses(frames[name][own])
    keys = keys_by(values, as_addresses(frames[parent][theirs]), frames[parent][key], f"{parent}.{theirs}")
    unmatched = values.count() - keys.count()
    if unmatched > 0.1 * len(values):
        message = f"{unmatched} of {len(values)} values of {name}.{own} match nothing in {parent}.{theirs}."
        warnings.warn(message, DataWarning, stacklevel=2)
    return keys
