from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture
def shop():
    """Customers who order at their own pace until they leave."""
    rng = np.random.default_rng(0)
    pace, leaves = rng.gamma(2, 0.02, 150), rng.uniform(100, 900, 150)
    customer = np.repeat(np.arange(150), rng.poisson(pace * 700))
    day = rng.uniform(0, 700, len(customer))
    orders = pd.DataFrame(
        {
            "customer_id": customer + 1,
            "placed_at": pd.Timestamp("2022-01-01") + pd.to_timedelta(day.round(), "D"),
            "amount": rng.lognormal(3, 1.5, len(day)).round(2),
            "channel": rng.choice(["web", "app", "store"], len(day)),
        }
    )[day < leaves[customer]]
    orders.insert(0, "order_id", np.arange(len(orders)) + 1)
    customers = pd.DataFrame({"customer_id": np.arange(150) + 1, "plan": rng.choice(["free", "paid"], 150)})
    return {"customers": customers, "orders": orders.reset_index(drop=True)}
