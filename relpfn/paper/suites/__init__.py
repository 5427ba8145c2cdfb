"""Find a suite by its name or its folder."""

from pathlib import Path

from relpfn.paper.suites.embedded import embedded_suite
from relpfn.paper.suites.folder import folder_suite
from relpfn.paper.suites.official import official_suite
from relpfn.paper.suites.tasks import SuiteTask


def find_suite(name: str, root: Path) -> list[SuiteTask]:
    named = {"official": official_suite, "embedded": embedded_suite}
    return named[name]() if name in named else folder_suite(root / Path(name).expanduser())
