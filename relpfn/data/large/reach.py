"""Which rows a batch of entities can reach, as paths along links."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

Schema = Mapping[str, Mapping[str, Any]]
MAX_LAPS = 3  # round a circle of links, on the way down


class Step(NamedTuple):
    """Along the link `child.key`, down to the child or up to its parent."""

    child: str
    key: str
    parent: str
    down: bool

    @property
    def table(self) -> str:
        return self.child if self.down else self.parent


Path = tuple[Step, ...]


class Reach(NamedTuple):
    """What some work reads, starting from rows of `entity`."""

    entity: str
    paths: list[Path]  # each after those that it continues
    columns: Mapping[str, Collection[str]]  # besides keys and times


def paths_around(schema: Schema, entity: str, depth: int) -> list[Path]:
    """Every path of up to `depth` steps."""
    return _walk(schema, entity, depth, upwards=True)


def paths_below(schema: Schema, entity: str, depth: int) -> list[Path]:
    """Every path of up to `depth` steps down, and on from there to all that those rows refer to."""
    return with_ancestors(schema, entity, _walk(schema, entity, depth, upwards=False), schema)


def path_down(schema: Schema, table: str, keys: Sequence[str]) -> Path:
    """The way down to `table`, from where its foreign `keys` lead one after another."""
    steps = []
    for key in keys:
        steps.append(Step(table, key, schema[table]["foreign_keys"][key], down=True))
        table = steps[-1].parent
    return tuple(reversed(steps))


def with_ancestors(schema: Schema, entity: str, paths: Iterable[Path], tables: Collection[str]) -> list[Path]:
    """`paths`, continued upwards wherever they end in one of `tables`. A circle of links is followed once."""
    found = list(paths)
    given = set(found)
    for path in found:  # which grows as it is read
        if table_at(path, entity) in tables:
            onward = (step for step in _steps_from(schema, path, entity) if not step.down and step not in path)
            found += [(*path, step) for step in onward if (*path, step) not in given]
    return found


def table_at(path: Path, entity: str) -> str:
    return path[-1].table if path else entity


def _walk(schema: Schema, entity: str, depth: int, upwards: bool) -> list[Path]:
    paths: list[Path] = [()]
    for path in paths:
        if len(path) < depth:
            steps = _steps_from(schema, path, entity)
            paths += [(*path, step) for step in steps if upwards or (step.down and path.count(step) < MAX_LAPS)]
    return paths


def _steps_from(schema: Schema, path: Path, entity: str) -> list[Step]:
    """To go back up the link that was just followed down leads nowhere new."""
    name = table_at(path, entity)
    links = [
        Step(child, key, parent, down=True)
        for child, entry in schema.items()
        for key, parent in entry["foreign_keys"].items()
    ]
    came_by = path[-1] if path else None
    up = [step._replace(down=False) for step in links if step.child == name and step != came_by]
    return up + [step for step in links if step.parent == name]
