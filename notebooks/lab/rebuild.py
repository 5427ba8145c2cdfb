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
    notebook.metadata.language_info = {"name": "python"}
    notebook.metadata.jupytext = {"notebook_metadata_filter": "kernelspec,-jupytext"}  # from jupytext.toml
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # random ids would change every line that holds one
        if cell.cell_type == "code":  # progress lines are of no use once the work is done
            cell.outputs = [output for output in cell.outputs if "min left" not in output.get("text", "")]
    nbformat.write(notebook, source.with_suffix(".ipynb"))
