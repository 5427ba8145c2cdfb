"""Run each given `.py` half, and write its `.ipynb` as JupyterLab would save it: `make notebooks`."""

import sys
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient

for source in map(Path, sys.argv[1:]):
    print(f"Running {source}", flush=True)
    notebook = jupytext.read(source)
    NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": source.parent}}).execute()
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # random ids would change every line that holds one
        if "nbval-skip" in cell.metadata.get("tags", []) or "nbval-ignore-output" in cell.metadata.get("tags", []):
            cell.outputs = [output for output in cell.outputs if "min left" not in output.get("text", "")]
    nbformat.write(notebook, source.with_suffix(".ipynb"))
