"""Files that a released version wrote must keep opening, with the same meaning. Never regenerate them."""

from pathlib import Path

import numpy as np
import pandas as pd

from relpfn import Database, PFNClassifier, RelationalClassifier, RelationalRanker, RelationalRegressor, Table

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


def with_products():
    tables = Database.read(STORED / "v1").tables
    orders = tables["orders"].df.assign(product_id=lambda df: df["amount"] % 6).drop(columns="refunded")
    links = {"customer_id": "customers", "product_id": "products"}
    products = Table(pd.DataFrame({"product_id": range(6)}), "product_id")
    return Database(tables | {"products": products, "orders": Table(orders, None, links, "placed_at")})


def test_format_2():
    db, expected = with_products(), pd.read_csv(STORED / "v2-expected.csv")
    classifier = RelationalClassifier.load(STORED / "v2-classifier.safetensors", db)
    np.testing.assert_allclose(classifier.predict_proba(expected)[:, 1], expected["classifier"], atol=1e-4)
    for name in ("regressor", "distilled"):
        regressor = RelationalRegressor.load(STORED / f"v2-{name}.safetensors", db)
        np.testing.assert_allclose(regressor.predict(expected), expected[name], rtol=1e-3)
    best = RelationalRanker.load(STORED / "v2-ranker.safetensors", db).recommend(expected, k=1)
    np.testing.assert_allclose(best["score"], expected["ranker"], atol=1e-4)
