"""The notebooks' `.py` halves as programs: import what one exports, or run it with papermill or in plain Python."""

import contextlib
import io
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

EXPORT = "export"  # the tag of cells that later notebooks may import
TRY_YOUR_OWN = "try-your-own"  # the tag of cells that are no part of the paper


class Cell(NamedTuple):
    tags: list[str]
    line: int
    source: str


def family_notebooks(root: Path) -> list[str]:
    return sorted(path.stem for path in (root / "notebooks").glob("*_family_*.py"))


def read_cells(path: Path) -> list[Cell]:
    """Markdown cells are among them, as comments."""
    cells, line = [], 0
    for source in re.split(r"(?m)^(?=# %%)", path.read_text(encoding="utf-8")):
        tags = re.match(r"# %%.*\btags=\[(.*?)\]", source)
        cells.append(Cell(re.findall(r'"(.*?)"', tags[1]) if tags else [], line, source))
        line += source.count("\n")
    return cells


def import_notebook(path: Path, **given: Any) -> SimpleNamespace:
    """What its exported cells define. They may use the names in `given`."""
    exported = (cell for cell in read_cells(path) if EXPORT in cell.tags)
    return SimpleNamespace(**_execute(path, exported, given))


def run_as_script(path: Path, parameters: Mapping[str, Any]) -> None:
    """As papermill would run it, without Jupyter and without keeping what the cells show."""
    cells = (cell for cell in read_cells(path) if TRY_YOUR_OWN not in cell.tags)
    with contextlib.chdir(path.parent), contextlib.redirect_stdout(io.StringIO()):
        _execute(path, cells, parameters)


def run_with_papermill(path: Path, parameters: Mapping[str, Any], output: Path) -> None:
    """From the `.py`, and never in place. Progress goes to the terminal."""
    import jupytext
    import papermill

    notebook = jupytext.read(path)
    notebook.cells = [cell for cell in notebook.cells if TRY_YOUR_OWN not in cell.metadata.get("tags", [])]
    notebook.metadata.pop("jupytext", None)  # the executed copy has no other half
    output.parent.mkdir(parents=True, exist_ok=True)
    jupytext.write(notebook, output)
    papermill.execute_notebook(
        output,
        output,
        dict(parameters),
        kernel_name="python3",
        cwd=path.parent,
        progress_bar=False,
        extra_arguments=["--log-level=CRITICAL"],  # the kernel's own notices
        stderr_file=sys.stderr,
    )


def _execute(path: Path, cells: Iterable[Cell], given: Mapping[str, Any]) -> dict[str, Any]:
    # As in a kernel, functions belong to __main__, so that workers are sent their code and not their name.
    namespace = {"__name__": "__main__", **given}
    for cell in cells:
        exec(compile("\n" * cell.line + cell.source, path, "exec"), namespace)
        if "parameters" in cell.tags:
            namespace.update(given)
    return namespace
