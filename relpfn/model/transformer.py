"""The paper's backbone: every cell is a token, and attention alternates between columns and rows.

At its default size it is RDB-PFN's network, 692,738 parameters. The label is one more column. Rows attend
to context rows only, so each layer's keys and values are all that a query needs of the context.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relpfn.model.attention import attend
from relpfn.model.backbone import Backbone

CACHED_VALUES = 2**20  # of a layer's cells; a processor works faster on no more than these


class ContextStatistics(NamedTuple):
    """The context's statistics, by which all rows are read."""

    mean: Tensor  # (batch, 1, columns)
    deviation: Tensor  # (batch, 1, columns)
    positive_rate: Tensor  # (batch, 1)

    @classmethod
    def of(cls, x: Tensor, y: Tensor) -> "ContextStatistics":
        mean = x.nanmean(1, keepdim=True).nan_to_num()
        deviation = ((x - mean).square().nanmean(1, keepdim=True).nan_to_num() + 1e-20).sqrt()
        return cls(mean, deviation, y.mean(1, keepdim=True))


class KeysAndValues(NamedTuple):
    keys: Tensor  # (batch, sets, heads, tokens, head width)
    values: Tensor


class TransformerMemory(NamedTuple):
    scaling: ContextStatistics
    layers: list[KeysAndValues]


class CellTransformer(Backbone):
    def __init__(
        self, width: int = 96, heads: int = 4, hidden: int = 192, layers: int = 6, head_start: bool = False
    ) -> None:
        super().__init__()
        self.settings = dict(width=width, heads=heads, hidden=hidden, layers=layers)
        self.value_in, self.label_in = nn.Linear(1, width), nn.Linear(1, width)
        # The head reads the label column, so the last layer makes no other.
        self.layers = nn.ModuleList(
            Layer(width, heads, hidden, label_only=number == layers - 1, head_start=head_start)
            for number in range(layers)
        )
        self.head = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, 2))

    def forward(self, x: Tensor, y_context: Tensor) -> Tensor:
        # One pass over all rows gives the logits of encode and decode, in half as many operations.
        context = y_context.shape[1]
        scaling = ContextStatistics.of(x[:, :context], y_context)
        cell = self._embed(x, y_context, scaling)
        for layer in self.layers:
            cell, _ = layer(cell, context)
        return self._logits(cell[:, :, context:])

    def encode(self, x_context: Tensor, y_context: Tensor) -> TransformerMemory:
        memory = TransformerMemory(ContextStatistics.of(x_context, y_context), [])
        cell = self._embed(x_context, y_context, memory.scaling)
        for layer in self.layers:
            cell, remembered = layer(cell, y_context.shape[1])
            memory.layers.append(remembered)
        return memory

    def decode(self, memory: TransformerMemory, x_query: Tensor) -> Tensor:
        no_labels = x_query.new_empty(len(x_query), 0)
        cell = self._embed(x_query, no_labels, memory.scaling)
        for layer, remembered in zip(self.layers, memory.layers, strict=True):
            cell, _ = layer(cell, remembered)
        return self._logits(cell)

    def examples_at_once(self, x: Tensor) -> int:
        values_an_example = x[0].numel() * int(self.settings["width"])
        return max(1, CACHED_VALUES // values_an_example) if x.is_cpu else len(x)

    def _embed(self, x: Tensor, labels: Tensor, scaling: ContextStatistics) -> Tensor:
        """Cells (batch, columns + 1, rows, width). Rows past the last label carry the context's positive rate."""
        values = ((x - scaling.mean) / scaling.deviation).nan_to_num().clamp(-100, 100)
        y = torch.cat([labels, scaling.positive_rate.expand(-1, x.shape[1] - labels.shape[1])], 1)
        return torch.cat([self.value_in(values.mT[..., None]), self.label_in(y[:, None, :, None])], 1)

    def _logits(self, cell: Tensor) -> Tensor:
        no, yes = self.head(cell[:, -1]).float().unbind(-1)
        return yes - no


class Layer(nn.Module):
    """Attention between columns, attention between rows, an MLP; each with a residual and a norm after it."""

    def __init__(self, width: int, heads: int, hidden: int, label_only: bool, head_start: bool) -> None:
        super().__init__()
        self.label_only = label_only
        self.attention_between_columns = MultiHeadAttention(width, heads)
        self.attention_between_rows = MultiHeadAttention(width, heads)
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(width) for _ in range(3))
        if head_start:
            self._attend_to_similar_rows()

    def forward(self, cell: Tensor, context: int | KeysAndValues) -> tuple[Tensor, KeysAndValues]:
        """`context` says how many of the first rows are the context, or is what this layer remembered of it."""
        by_row = cell.transpose(1, 2).contiguous()  # (batch, rows, columns, width)
        asking = by_row[:, :, -1:] if self.label_only else by_row
        mixed = self.attention_between_columns(asking, self.attention_between_columns.remember(by_row))
        cell = self.norm1(asking + mixed).transpose(1, 2).contiguous()  # (batch, columns, rows, width)

        if isinstance(context, int):
            context = self.attention_between_rows.remember(cell[:, :, :context].contiguous())
        cell = self.norm2(cell + self.attention_between_rows(cell, context))
        return self.norm3(cell + self.down(F.gelu(self.up(cell)))), context

    @torch.no_grad()
    def _attend_to_similar_rows(self) -> None:
        """Start where a cell copies from cells like it. From random weights, a short run may never find that."""
        query, key, _ = self.attention_between_rows.inputs.weight.chunk(3)
        key.copy_(query.mul_(2))
        for attention in (self.attention_between_rows, self.attention_between_columns):
            _, _, value = attention.inputs.weight.chunk(3)
            nn.init.eye_(value)
            nn.init.eye_(attention.out.weight).mul_(0.7)


class MultiHeadAttention(nn.Module):
    """Tokens are (batch, sets, tokens, width), and attend within their set."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.inputs, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        nn.init.xavier_uniform_(self.inputs.weight)
        nn.init.zeros_(self.inputs.bias)

    def remember(self, tokens: Tensor) -> KeysAndValues:
        # Three products, not one: the gradient of one would be joined in a layout that takes a third of a step.
        _, key_weight, value_weight = self.inputs.weight.chunk(3)
        _, key_bias, value_bias = self.inputs.bias.chunk(3)
        return KeysAndValues(
            self._project(tokens, key_weight, key_bias), self._project(tokens, value_weight, value_bias)
        )

    def forward(self, tokens: Tensor, remembered: KeysAndValues) -> Tensor:
        weight, _, _ = self.inputs.weight.chunk(3)
        bias, _, _ = self.inputs.bias.chunk(3)
        scale = (len(bias) // self.heads) ** -0.5
        queries = self._project(tokens, scale * weight, scale * bias)
        return self.out(attend(queries, *remembered).transpose(2, 3).flatten(3))

    def _project(self, tokens: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.linear(tokens, weight, bias).unflatten(-1, (self.heads, -1)).transpose(2, 3).contiguous()
