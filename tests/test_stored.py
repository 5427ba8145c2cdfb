"""Files that a released version wrote must keep opening, with the same meaning. Never regenerate them."""

from pathlib import Path

import numpy as np
import pandas as pd

from relpfn import Database, PFNClassifier, RelationalClassifier

STORED = Path(__file__).parent / "stored"


def test_format_1():
    db = Database.read(STORED / "v1")
    assert db.tables["orders"].ignore == ["refunded"]
    expected = pd.read_csv(STORED / "v1-expected.csv")
    model = RelationalClassifier.load(STORED / "v1-fitted.safetensors", db)
    np.testing.assert_allclose(model.predict_proba(expected)[:, 1], expected["fitted"], atol=1e-4)
    x = expected[["customer_id"]].to_numpy()
    weights = PFNClassifier(STORED / "v1-weights.safetensors").fit(x, x[:, 0] > 4)
    np.testing.assert_allclose(weights.predict_proba(x)[:, 1], expected["weights"], atol=1e-4)
