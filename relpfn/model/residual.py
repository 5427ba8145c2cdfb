"""A second way to ask a numeric network: about what a linear guess leaves over.

One strong column swamps the label means from which the network learns of the others. With it taken out, they show.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from relpfn.model.backbone import Backbone
from relpfn.model.cells import Columns, describe_context, describe_queries
from relpfn.model.heads import Number

KNEE = 2.0  # in deviations; larger residuals are shown on a logarithmic scale, as the tails of a warped label are


class ResidualMemory(NamedTuple):
    columns: Columns
    guesser: Tensor  # see `heads.Reading`
    scale: Tensor  # (batch, 1): the deviation of the residuals
    inner: Any  # the network's own memory


class OnResiduals(Backbone):
    """Answers as `network` does. The guess is also shown as a column, since the residuals may depend on it."""

    def __init__(self, network: Backbone) -> None:
        super().__init__()
        self.network = network

    def encode(self, x_context: Tensor, y_context: Tensor) -> ResidualMemory:
        with torch.autocast(x_context.device.type, enabled=False):
            cells, columns = describe_context(x_context, y_context)
            reading = Number().read(cells, y_context)
        residual = y_context - reading.guess
        scale = residual.square().mean(1, keepdim=True).sqrt() + 1e-6
        shown = KNEE * (residual / scale / KNEE).asinh()
        inner = self.network.encode(torch.cat([x_context, reading.guess[..., None]], -1), shown)
        return ResidualMemory(columns, reading.guesser, scale, inner)

    def decode(self, memory: ResidualMemory, x_query: Tensor) -> Tensor:
        # The guess is taken on trust here, so it must not run on beyond the values that it was fitted to.
        ordered, last = memory.columns.ordered, (memory.columns.present - 1).clamp(min=0)
        within = x_query.clamp(ordered[..., :1].mT, ordered.gather(-1, last).mT)
        guess = Number().guess(describe_queries(within, memory.columns), memory.guesser)[..., None]
        shown = self.network.decode(memory.inner, torch.cat([x_query, guess], -1))
        return guess + memory.scale[..., None] * KNEE * (shown / KNEE).sinh()
