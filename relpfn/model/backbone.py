"""What every backbone offers: read a context once, then score any number of queries against it."""

from typing import Any

import torch
from torch import Tensor, nn

MAX_LOGITS = 2**20  # attention is worked out in pieces of this size, which stay in the processor's cache


class Backbone(nn.Module):
    """A binary in-context classifier. Values are (batch, rows, columns), with NaN for missing."""

    settings: dict[str, Any]  # the constructor's arguments, stored in checkpoints

    def encode(self, x_context: Tensor, y_context: Tensor) -> Any:
        """Everything that queries need to know about the context."""
        raise NotImplementedError

    def decode(self, memory: Any, x_query: Tensor) -> Tensor:
        """Logits (batch, queries). No query sees another."""
        raise NotImplementedError

    def forward(self, x: Tensor, y_context: Tensor) -> Tensor:
        """Logits of the rows of `x` that follow the labelled ones."""
        n = y_context.shape[1]
        return self.decode(self.encode(x[:, :n], y_context), x[:, n:])

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        """What training lowers, given the queries' output and their labels."""
        return nn.functional.binary_cross_entropy_with_logits(output, target)

    def examples_at_once(self, x: Tensor) -> int:
        """How many examples of the batch `x` go through training together. It changes only speed and rounding."""
        return len(x)


def fast_arithmetic(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware multiplies it. Elsewhere it would be slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, enabled=device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())


def choose_device(name: str | None = None) -> torch.device:
    """The named device, which must be there. None is CUDA if there is one, else the CPU."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type != "cpu":
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        is_present = accelerator is not None and accelerator.type == device.type
        if not is_present or (device.index or 0) >= torch.accelerator.device_count():
            raise ValueError(f"This machine has no device {name!r}. Pass device=None for the best one that it has.")
    return device
