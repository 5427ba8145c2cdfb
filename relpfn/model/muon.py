"""Muon for weight matrices and Adam for the rest, as one optimiser.

Muon (Jordan et al., 2024) steps along the nearest orthogonal matrix to the momentum. PyTorch's own
handles one matrix at a time; with many tiny ones, stacking those of one shape is several times faster.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.AdamW):
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.05) -> None:
        matrices, others = defaultdict(list), []
        for parameter in parameters:
            if parameter.ndim == 2 and min(parameter.shape) > 8:
                matrices[parameter.shape].append(parameter)
            else:
                others.append(parameter)
        groups: list[dict[str, Any]] = [{"params": others, "weight_decay": 0.0}]
        groups += [{"params": same_shape} for same_shape in matrices.values()]
        super().__init__(groups, lr=lr, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups[1:]:
            matrices, rate = group["params"], group["lr"]
            gradient = torch.stack([torch.zeros_like(m) if m.grad is None else m.grad for m in matrices])
            momentum = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradient))
            direction = orthogonalise(gradient.lerp(momentum.lerp_(gradient, 0.05), 0.95))
            scale = 0.2 * max(matrices[0].shape) ** 0.5  # the size of an Adam step, so that one rate serves both
            for matrix, change in zip(matrices, direction, strict=True):
                matrix.mul_(1 - rate * group["weight_decay"]).sub_(change, alpha=rate * scale)
                matrix.grad = None  # so that Adam passes over it
        super().step()

    def __setstate__(self, state: dict[str, Any]) -> None:
        torch.optim.Optimizer.__setstate__(self, state)  # Adam's version expects its own state on every parameter


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push every singular value towards 1, by five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
