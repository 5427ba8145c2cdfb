"""A GPU's answers against the CPU's. Skipped on a machine without one."""

import numpy as np
import pytest
import torch

from relpfn import PFNClassifier, PFNRegressor
from relpfn.model.backbone import fast_arithmetic
from relpfn.model.checkpoint import build

GPU = torch.accelerator.current_accelerator(check_available=True)
pytestmark = pytest.mark.skipif(GPU is None, reason="needs a GPU")


def answers(estimator, rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows + 300, 6))
    y = np.tanh(2 * x[:, 0] - x[:, 1] * x[:, 2] + rng.normal(size=len(x)))
    x[rng.random(x.shape) < 0.05] = np.nan
    if isinstance(estimator, PFNClassifier):
        return estimator.fit(x[:rows], y[:rows] > 0).predict_proba(x[rows:])
    return estimator.fit(x[:rows], y[:rows]).predict(x[rows:])


@pytest.mark.parametrize("kind", [PFNClassifier, PFNRegressor])
@pytest.mark.parametrize("rows", [100, 6000])
@pytest.mark.parametrize("precision, tolerance", [("float32", 0.001), ("auto", 0.01)])
def test_predictions_are_the_cpus(kind, rows, precision, tolerance):
    expected = answers(kind(device="cpu", precision="float32"), rows)
    found = answers(kind(device=GPU.type, precision=precision), rows)
    assert np.abs(found - expected).mean() < tolerance


@pytest.mark.parametrize("backbone", ["transformer", "kernel_net"])
def test_gradients_are_the_cpus(backbone):
    x = torch.randn(4, 64, 9, generator=torch.Generator().manual_seed(0))
    y = (x[..., 0] > 0).float()

    def gradient(model, output):
        model.loss(output, y[:, 40:].to(output.device)).backward()
        return torch.cat([weight.grad.flatten().cpu() for weight in model.parameters() if weight.grad is not None])

    on_cpu, on_gpu = build(backbone, {}), build(backbone, {}).to(GPU)
    expected = gradient(on_cpu, on_cpu(x, y[:, :40]))
    with fast_arithmetic(GPU):
        output = on_gpu(x.to(GPU), y[:, :40].to(GPU))
    assert (gradient(on_gpu, output) - expected).norm() < 0.1 * expected.norm()
