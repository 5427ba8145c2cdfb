"""What nbval does not notice: a stale pair, or a notebook that was never run."""

import os
import shutil
import subprocess
from pathlib import Path

import jupytext
import pandas as pd
import papermill
import pytest
from traitlets.config.loader import PyFileConfigLoader

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


@pytest.mark.parametrize("source", sorted(NOTEBOOKS.glob("*.py")), ids=lambda path: path.stem)
def test_each_pair_agrees_and_was_run(source):
    script, notebook = (jupytext.read(source.with_suffix(suffix)).cells for suffix in (".py", ".ipynb"))
    assert [(c.source, c.metadata.get("tags")) for c in script] == [
        (c.source, c.metadata.get("tags")) for c in notebook
    ]
    code = [cell for cell in notebook if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert code[0].metadata["tags"] == ["parameters"]


def test_papermill_points_the_prediction_notebook_at_other_tables(shop, tmp_path):
    shop = {name: df.assign(customer_id="=" + df["customer_id"].astype(str)) for name, df in shop.items()}
    for name, df in shop.items():
        df.to_csv(tmp_path / f"{name}.csv", index=False)
    parameters = {"source": ".", "entity": "customers", "events": "orders", "horizon": "90 days", "amount": "amount"}
    papermill.execute_notebook(NOTEBOOKS / "20_predict.ipynb", None, parameters, kernel_name="python3", cwd=tmp_path)
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert len(predictions) > 20 and predictions["probability"].is_monotonic_decreasing
    assert predictions["customer_id"].str.startswith("'=").all()


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_no_saved_output_needs_a_live_kernel(path):
    assert "jupyter.widget" not in path.read_text(encoding="utf-8")


@pytest.fixture
def lab(tmp_path):
    """The file handling of `make lab`, on a copy of the notebooks."""
    shutil.copytree(NOTEBOOKS, tmp_path / "notebooks")
    config = PyFileConfigLoader("config.py", str(NOTEBOOKS / "lab")).load_config()
    return jupytext.TextFileContentsManager(root_dir=str(tmp_path), config=config)


@pytest.mark.parametrize("name", [path.stem for path in sorted(NOTEBOOKS.glob("*.py"))])
def test_saving_without_edits_changes_neither_half(lab, tmp_path, name):
    model = lab.get(f"notebooks/{name}.ipynb")
    model["content"].metadata["language_info"] = {"name": "python", "version": "3.99"}  # as the browser does
    lab.save(model, f"notebooks/{name}.ipynb")
    for half in (f"{name}.py", f"{name}.ipynb"):
        assert (tmp_path / "notebooks" / half).read_bytes() == (NOTEBOOKS / half).read_bytes()


def test_a_pair_opens_after_one_half_was_restored(lab, tmp_path):
    os.utime(tmp_path / "notebooks/00_start.py", (0, 0))
    assert lab.get("notebooks/00_start.ipynb")["content"].cells


def test_make_works_in_a_path_with_a_space(tmp_path):
    checkout = tmp_path / "my papers"
    (checkout / "my env/bin").mkdir(parents=True)
    shutil.copy(NOTEBOOKS.parent / "Makefile", checkout)
    python = checkout / "my env/bin/python"
    python.write_text('#!/bin/sh\nprintf "<%s>" "$@"')
    python.chmod(0o755)
    command = ["make", "-s", "paper", "lab", f"VENV={python.parents[1]}", "DATA=my data", "FLAGS=--flag"]
    printed = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=True).stdout
    assert "<--data><my data><--flag>" in printed and printed.count("<--flag>") == 2
