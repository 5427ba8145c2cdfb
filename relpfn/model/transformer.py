"""The paper's backbone: every cell is a token, and attention alternates between columns and rows.

At its default size it is RDB-PFN's network, 692,738 parameters. The label is one more column. Rows attend
to context rows only, so each layer's keys and values are all that a query needs of the context.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relpfn.model.backbone import MAX_LOGITS, Backbone


class CellTransformer(Backbone):
    def __init__(
        self, width: int = 96, heads: int = 4, hidden: int = 192, layers: int = 6, head_start: bool = False
    ) -> None:
        super().__init__()
        self.settings = dict(width=width, heads=heads, hidden=hidden, layers=layers)
        self.value_in, self.label_in = nn.Linear(1, width), nn.Linear(1, width)
        self.layers = nn.ModuleList(Layer(width, heads, hidden) for _ in range(layers))
        self.head = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, 2))
        if head_start:
            for layer in self.layers:
                assert isinstance(layer, Layer)
                layer.attend_to_similar_rows()

    def forward(self, x: Tensor, y_context: Tensor) -> Tensor:
        # One pass over all rows gives the logits of encode and decode, in half as many operations.
        n = y_context.shape[1]
        scaling = _scaling(x[:, :n], y_context)
        y = torch.cat([y_context, scaling[2].expand(-1, x.shape[1] - n)], 1)
        return self._logits(self._run(x, y, scaling, [], n)[:, :, n:])

    def encode(self, x_context: Tensor, y_context: Tensor) -> Any:
        scaling = _scaling(x_context, y_context)
        memories: list[Tensor] = []
        self._run(x_context, y_context, scaling, memories, x_context.shape[1])
        return scaling, memories

    def decode(self, memory: Any, x_query: Tensor) -> Tensor:
        scaling, memories = memory
        return self._logits(self._run(x_query, scaling[2].expand(-1, x_query.shape[1]), scaling, memories, 0))

    def _run(self, x: Tensor, y: Tensor, scaling: tuple[Tensor, ...], memories: list[Tensor], n: int) -> Tensor:
        """The label column's last state. The first `n` rows are the context, and are added to `memories`."""
        mean, deviation, _ = scaling
        values = ((x - mean) / deviation).nan_to_num().clamp(-100, 100)
        cell = torch.cat([self.value_in(values.mT[..., None]), self.label_in(y[:, None, :, None])], 1)
        for index, layer in enumerate(self.layers):
            cell = layer(cell, memories, index, n, label_only=layer is self.layers[-1])
        return cell

    def _logits(self, cell: Tensor) -> Tensor:
        out = self.head(cell[:, -1]).float()
        return out[..., 1] - out[..., 0]


class Layer(nn.Module):
    """Attention between columns, attention between rows, an MLP; each with a residual and a norm after it."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.attention_between_columns, self.attention_between_rows = (
            MultiHeadAttention(width, heads),
            MultiHeadAttention(width, heads),
        )
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(width) for _ in range(3))

    @torch.no_grad()
    def attend_to_similar_rows(self) -> None:
        """Start where a cell copies from cells like it. From random weights, a short run may never find that."""
        query, key, _ = self.attention_between_rows.inputs.weight.chunk(3)
        key.copy_(query.mul_(2))
        for attention in (self.attention_between_rows, self.attention_between_columns):
            nn.init.eye_(attention.inputs.weight.chunk(3)[2])
            nn.init.eye_(attention.out.weight).mul_(0.7)

    def forward(self, cell: Tensor, memories: list[Tensor], index: int, n: int, label_only: bool) -> Tensor:
        """Cells are (batch, columns, rows, width). The head reads one column, so the last layer makes no other."""
        attention = self.attention_between_columns
        query, key, value = attention.project(cell.transpose(1, 2))
        if label_only:
            cell, query = cell[:, -1:], query[..., -1:, :]
        cell = self.norm1(cell + attention(query, key, value).transpose(1, 2))

        attention = self.attention_between_rows
        query, key, value = attention.project(cell)
        if n:
            memories += [key[..., :n, :].contiguous(), value[..., :n, :].contiguous()]
        cell = self.norm2(cell + attention(query, memories[2 * index], memories[2 * index + 1]))
        return self.norm3(cell + self.down(F.gelu(self.up(cell))))


class MultiHeadAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.inputs, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        nn.init.xavier_uniform_(self.inputs.weight)
        nn.init.zeros_(self.inputs.bias)

    def project(self, tokens: Tensor) -> tuple[Tensor, ...]:
        """(batch, sets, tokens, width) -> query, key and value, each (batch, sets, heads, tokens, head width)"""
        return self.inputs(tokens).unflatten(-1, (3, self.heads, -1)).permute(3, 0, 1, 4, 2, 5).unbind()

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        shape, per_head = query.shape, query.shape[-2] * key.shape[-2]
        if query.dtype == torch.bfloat16 and query.is_cpu and per_head <= MAX_LOGITS:
            # PyTorch's fused kernel gains nothing from bfloat16 on a CPU; plain products do.
            pieces = (t.flatten(0, 2).split(MAX_LOGITS // per_head) for t in (query * shape[-1] ** -0.5, key, value))
            mixed = torch.cat([(q @ k.mT).softmax(-1, dtype=q.dtype) @ v for q, k, v in zip(*pieces, strict=True)])
        else:
            mixed = F.scaled_dot_product_attention(query.flatten(0, 1), key.flatten(0, 1), value.flatten(0, 1))
        return self.out(mixed.reshape(shape).transpose(2, 3).flatten(3))


def _scaling(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    mean = x.nanmean(1, keepdim=True).nan_to_num()
    deviation = ((x - mean).square().nanmean(1, keepdim=True).nan_to_num() + 1e-20).sqrt()
    return mean, deviation, y.mean(1, keepdim=True)
