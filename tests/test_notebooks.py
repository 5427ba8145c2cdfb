"""What nbval does not notice: a stale pair, or a notebook that was never run."""

from pathlib import Path

import jupytext
import pandas as pd
import papermill
import pytest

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
