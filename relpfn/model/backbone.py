"""What every backbone offers: read a context once, then score any number of queries against it."""

from typing import Any

from torch import Tensor, nn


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
