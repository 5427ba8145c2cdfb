"""Check a question against a database, before any row is labelled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from relpfn.data.database import Database
from relpfn.data.dates import DAY
from relpfn.data.large.reach import Reach, path_down, paths_below, with_ancestors
from relpfn.data.table import DataError
from relpfn.features.answers import is_clockless, path_to, require_time
from relpfn.features.columns_as_of import Place, find_column, is_among
from relpfn.features.expressions import Column, Expression, Operation
from relpfn.features.questions import measures


def check_question(db: Database, entity: str, expression: Expression | None) -> None:
    """Refuse slips: a table, path or column that is not there, or a value that no row has."""
    db.keys_of(entity)
    for measure in measures(expression):
        events = measure.events
        if measure.statistic == "top":
            raise DataError(f"{measure} asks for a ranking, which has no label and stands alone. Use RelationalRanker.")
        if measure.statistic == "mode" and _is_calculated_with(expression, measure):
            raise DataError(f"{measure} is a class. Ask for it alone, or compare it with == or `in`.")
        require_time(db, events.table)
        path_to(db, events.table, entity, events.via)
        if events.duration.about < DAY and is_clockless(db, events.table):
            raise DataError(f"The dates of {events.table!r} have no clock, so its windows must be a day or longer.")
    for table, part in _parts(db, entity, expression):
        if isinstance(part, Column):
            _require_fetched(db, find_column(db, table, part.name))
    for table, part in _parts(db, entity, expression):
        if isinstance(part, Operation) and part.symbol in ("==", "!=", "in"):
            column, wanted = part.operands
            if isinstance(column, Column) and not isinstance(wanted, Expression):
                _require_value(db, find_column(db, table, column.name), wanted)


def hindsight_in(db: Database, entity: str, expression: Expression | None) -> dict[str, str]:
    """The tables and columns that `expression` reads although nobody can say when they were known, with evidence."""
    found: dict[str, str] = {}
    read: list[tuple[str, str]] = []
    for measure in measures(expression):
        table = measure.events.table
        if (rows := db.known.rows(table)).source == "unknown":
            found[f"table {table}"] = rows.evidence
        read += _links_along(db, table, path_to(db, table, entity, measure.events.via))
    for table, part in _parts(db, entity, expression):
        if isinstance(part, Column):
            place = find_column(db, table, part.name)
            read += [*_links_along(db, table, place.path), (place.table, place.column)]
    return found | {f"{table}.{name}": db.left_out(table)[name] for table, name in read if name in db.left_out(table)}


def reach_of(db: Database, entity: str, expressions: Iterable[Expression | None]) -> Reach:
    """The rows and columns that these expressions read, for a database that fetches them a batch at a time."""
    schema, columns = db.schema, defaultdict(set)
    is_undated = db.row_times[entity].source == "first event"
    paths = paths_below(schema, entity, len(schema)) if is_undated else [()]
    for expression in expressions:
        for events in (measure.events for measure in measures(expression)):
            path = path_down(schema, events.table, path_to(db, events.table, entity, events.via))
            paths += [path[:length] for length in range(1, len(path) + 1)]
        for table, part in _parts(db, entity, expression):
            if isinstance(part, Column):
                place = find_column(db, table, part.name)
                columns[place.table].add(place.column)
    return Reach(entity, with_ancestors(schema, entity, dict.fromkeys(paths), schema), columns)


def _links_along(db: Database, table: str, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for key in path:
        yield table, key
        table = db.tables[table].foreign_keys[key]


def _is_calculated_with(expression: Any, part: Expression) -> bool:
    return any(
        isinstance(whole, Operation)
        and whole.symbol not in ("==", "!=", "in", "missing")
        and any(operand is part for operand in whole.operands)
        for whole in expression.parts()
    )


def _require_fetched(db: Database, place: Place) -> None:
    table = db.sample.tables[place.table]
    if place.column in table.ignore and table.df[place.column].isna().all():
        raise DataError(
            f"{place.table}.{place.column} is listed under `ignore`, so it was not fetched. List it under `unknown`: "
            "then a label can read it, and still no feature does."
        )


def _parts(db: Database, entity: str, expression: Expression | None) -> Iterator[tuple[str, Expression]]:
    """All that `expression` is made of, each with the table whose columns it speaks of."""
    scopes = [(entity, expression)]
    for measure in measures(expression):
        table = measure.events.table
        scopes += [(table, measure.events.condition), (table, measure.subject(db.sample.tables[table].df.columns))]
    return ((table, part) for table, scope in scopes if scope is not None for part in scope.parts())


def _require_value(db: Database, place: Place, wanted: Any) -> None:
    members = wanted if isinstance(wanted, list) else [wanted]
    if not any(is_among(values, members).any() for values in db.pieces_of(place.table, place.column)):
        values = db.sample.tables[place.table].df[place.column]
        common = ", ".join(map(repr, values.head(10_000).value_counts().index[:5].tolist()))
        raise DataError(
            f"No row has {place.table}.{place.column} equal to {wanted!r}. It holds, for example, {common}."
        )
