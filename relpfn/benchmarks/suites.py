"""Find a suite by its name or its folder."""

from pathlib import Path

from relpfn.benchmarks.embedded import embedded_suite
from relpfn.benchmarks.folder import folder_suite
from relpfn.benchmarks.official import official_suite
from relpfn.benchmarks.tasks import Entry


def find_suite(name: str, root: Path) -> list[Entry]:
    named = {"official": official_suite, "embedded": embedded_suite}
    return named[name]() if name in named else folder_suite(root / Path(name).expanduser())
