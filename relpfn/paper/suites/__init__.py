"""Real tasks to score on: the paper's own, a folder of them, or those that ship in packages."""

from pathlib import Path

from relpfn.paper.suites.embedded import embedded_suite
from relpfn.paper.suites.folder import folder_suite
from relpfn.paper.suites.official import official_suite
from relpfn.paper.suites.protocol import RelationalTask, SingleTask, SuiteTask

__all__ = ["RelationalTask", "SingleTask", "SuiteTask", "find_suite"]


def find_suite(name: str, root: Path) -> list[SuiteTask]:
    named = {"official": official_suite, "embedded": embedded_suite}
    return named[name]() if name in named else folder_suite(root / Path(name).expanduser())
