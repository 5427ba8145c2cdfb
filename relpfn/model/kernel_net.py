"""The default backbone: a thin state for each cell, a wide one for each row.

A block updates the cells from their row and their column, pools them into the row, and then mixes rows
once. The paper's transformer mixes rows once per column, which is where its time goes. No weight depends
on a column's position.

Cells are (batch, columns, width, rows): with rows last, the thin width costs the processor nothing.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relpfn.model.backbone import Backbone
from relpfn.model.cells import CELL_FEATURES, COLUMN_FEATURES, Columns, describe_context, describe_queries
from relpfn.model.heads import HEADS, LEVELS
from relpfn.model.mixers import Attention, AttentionMemory, Ridge, RidgeMemory


class BlockMemory(NamedTuple):
    slots: Tensor  # (batch, columns, 2 * cell width, slots)
    mixing: AttentionMemory | RidgeMemory


class Memory(NamedTuple):
    """All that queries need to know of a context."""

    columns: Columns
    bias: Tensor  # (batch, columns, 2 * cell width, 1): what each column adds to its cells
    guesser: Tensor  # see `heads.Reading`
    blocks: list[BlockMemory]


class KernelNet(Backbone):
    """`label` is "yes_no", for logits (batch, queries), or "number", for quantiles (batch, queries, levels)."""

    def __init__(
        self,
        cell_width: int = 16,
        row_width: int = 96,
        heads: int = 3,
        slots: int = 8,
        anchors: int = 128,
        mixers: Sequence[str] = ("attention", "ridge", "attention", "ridge", "attention"),
        label: str = "yes_no",
    ) -> None:
        super().__init__()
        self.settings = dict(
            cell_width=cell_width, row_width=row_width, heads=heads, slots=slots, anchors=anchors, mixers=list(mixers)
        ) | {"label": label}
        hidden = 2 * cell_width
        self.column_in = mlp(COLUMN_FEATURES, 2 * hidden, hidden)
        self.column_bias = nn.Linear(hidden, hidden)
        self.cell_up, self.cell_down = CellLinear(CELL_FEATURES, hidden), CellLinear(hidden, cell_width)
        self.row_in = nn.Linear(4, row_width)
        self.blocks: Any = nn.ModuleList(
            Block(cell_width, row_width, slots, Ridge(row_width, hidden, anchors))
            if kind == "ridge"
            else Block(cell_width, row_width, slots, Attention(row_width, hidden, heads))
            for kind in mixers
        )
        self.kind = HEADS[label]
        self.head = mlp(row_width, row_width, self.kind.outputs, start_at_zero=True)

    def encode(self, x_context: Tensor, y_context: Tensor) -> Memory:
        with torch.autocast(x_context.device.type, enabled=False):
            described, columns = describe_context(x_context, y_context)
            label, inputs, guess, guesser = self.kind.read(described, y_context)
        column = self.column_in(columns.summary)  # (batch, columns, 2 * cell width)
        bias = self.column_bias(column)[..., None]
        cell = first = self._embed(described, bias)  # (batch, columns, cell width, rows)
        row = self.row_in(torch.cat([inputs, guess[..., None] / 2], -1))  # (batch, rows, row width)
        memories = []
        for block in self.blocks:
            cell, row, column, memory = block.encode(first, cell, row.float(), column, label, block is self.blocks[-1])
            memories.append(memory)
        return Memory(columns, bias, guesser, memories)

    def decode(self, memory: Memory, x_query: Tensor) -> Tensor:
        columns, bias, guesser, memories = memory
        described = describe_queries(x_query, columns)
        guess = self.kind.guess(described, guesser)
        cell = first = self._embed(described, bias)
        row = self.row_in(F.pad(guess[..., None] / 2, (3, 0))).float()  # as in the context, with no label
        for block, remembered in zip(self.blocks, memories, strict=True):
            cell, row = block.decode(first, cell, row, remembered)
        with torch.autocast(row.device.type, enabled=False):
            return self.kind.answer(self.head(normalise(row.float())), guess)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return self.kind.loss(output, target)

    @torch.no_grad()
    def for_numbers(self) -> "KernelNet":
        """A numeric network that starts from this yes/no one: each quantile moves with the logit."""
        settings: dict[str, Any] = self.settings | {"label": "number"}
        with torch.random.fork_rng(devices=[]):
            numeric = KernelNet(**settings)
        weights = self.state_dict()
        for name in ("head.2.weight", "head.2.bias"):
            quantiles = 0.35 * weights[name].repeat_interleave(len(LEVELS), 0)
            weights[name] = torch.cat([quantiles, torch.zeros_like(weights[name])])
        # The last input was the base rate, and is now the linear guess: its weight starts afresh.
        weights["row_in.weight"] = weights["row_in.weight"] * weights["row_in.weight"].new_tensor([1, 1, 1, 0])
        numeric.load_state_dict(weights)
        return numeric

    def _embed(self, described: Tensor, bias: Tensor) -> Tensor:
        return self.cell_down(F.gelu(self.cell_up(described, bias)))


class Block(nn.Module):
    def __init__(self, cell_width: int, row_width: int, slots: int, mixer: Attention | Ridge) -> None:
        super().__init__()
        hidden = 2 * cell_width
        self.from_row = nn.Linear(row_width, 2 * cell_width)
        self.assign = CellLinear(cell_width, slots)
        self.slot_up, self.slot_down = nn.Linear(cell_width, hidden), nn.Linear(hidden, hidden)
        self.column_mlp = mlp(3 * hidden + cell_width, 2 * hidden, hidden)
        self.cell_up, self.cell_down = CellLinear(cell_width, hidden), CellLinear(hidden, cell_width)
        self.value, self.gate = CellLinear(cell_width, cell_width), CellLinear(cell_width, cell_width)
        self.coordinates = CellLinear(cell_width, mixer.coordinates)
        self.to_row = nn.Linear(2 * cell_width, row_width)
        self.mixer = mixer
        self.row_mlp = mlp(row_width, 2 * row_width, row_width, start_at_zero=True)
        nn.init.zeros_(self.cell_down.weight)

    def encode(
        self, first: Tensor, cell: Tensor, row: Tensor, column: Tensor, label: Tensor, last: bool
    ) -> tuple[Tensor, Tensor, Tensor, BlockMemory]:
        """New cells, rows (batch, rows, row width) and columns (batch, columns, 2 * cell width)."""
        mixing: AttentionMemory | RidgeMemory
        state, shares = self._look(cell, row)
        # Each column sorts its cells softly into a few slots, and remembers each slot's mean.
        mass = shares.sum(-1, keepdim=True, dtype=shares.dtype)
        totals = shares @ state.mT  # (batch, columns, slots, width)
        slots = F.gelu(self.slot_up(totals / (mass + 2)))
        n = cell.shape[-1]
        seen = [column, column.mean(1, keepdim=True).expand_as(column), (slots * mass).sum(2) / n, totals.sum(2) / n]
        column = column + self.column_mlp(torch.cat(seen, -1))
        slots = (self.slot_down(slots) + column[:, :, None]).mT
        cell, row = self._update(cell, row, state, shares, slots)
        if isinstance(self.mixer, Ridge):
            # The first cells hold no row's own label, as a leave-one-out regression requires.
            mixing, message = self.mixer.fit(normalise(row), self.coordinates(first), column, label)
        else:
            normalised, coordinates = normalise(row), self.coordinates(cell)
            mixing = self.mixer.fit(normalised, coordinates, column)
            if last:  # nothing reads the context rows after this
                return cell, row, column, BlockMemory(slots, mixing)
            message = self.mixer(normalised, coordinates, mixing, is_context=True)
        return cell, self._think(row + message), column, BlockMemory(slots, mixing)

    def decode(self, first: Tensor, cell: Tensor, row: Tensor, memory: BlockMemory) -> tuple[Tensor, Tensor]:
        slots, mixing = memory
        cell, row = self._update(cell, row, *self._look(cell, row), slots)
        if isinstance(self.mixer, Ridge):
            message = self.mixer(self.coordinates(first), mixing)
        else:
            message = self.mixer(normalise(row), self.coordinates(cell), mixing, is_context=False)
        return cell, self._think(row + message)

    def _look(self, cell: Tensor, row: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell as its row colours it, and its shares (batch, columns, slots, rows)."""
        scale, shift = self.from_row(normalise(row)).mT.contiguous()[:, None].chunk(2, 2)
        state = torch.addcmul(shift, cell, 1 + scale)
        return state, self.assign(state).softmax(2, dtype=state.dtype)

    def _update(self, cell: Tensor, row: Tensor, state: Tensor, shares: Tensor, slots: Tensor) -> tuple[Tensor, Tensor]:
        cell = cell + self.cell_down(F.gelu(self.cell_up(state, slots @ shares)))
        gate = self.gate(cell).sigmoid()
        total = (self.value(cell) * gate).sum(1)
        pooled = torch.cat([total * cell.shape[1] ** -0.5, total / (gate.sum(1) + 0.01)], 1)
        return cell, row + self.to_row(pooled.mT)

    def _think(self, row: Tensor) -> Tensor:
        return row + self.row_mlp(normalise(row))


class CellLinear(nn.Linear):
    """A linear layer over the width of cells (batch, columns, width, rows)."""

    def forward(self, cell: Tensor, offset: Tensor | None = None) -> Tensor:
        flat = cell.flatten(0, 1)
        start = self.bias[:, None] if offset is None else offset.flatten(0, 1)
        weight = self.weight.to(cell.dtype).expand(len(flat), -1, -1)
        return torch.baddbmm(start, weight, flat).unflatten(0, cell.shape[:2])


def mlp(inputs: int, hidden: int, outputs: int, start_at_zero: bool = False) -> nn.Sequential:
    last = nn.Linear(hidden, outputs)
    if start_at_zero:
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), last)


def normalise(row: Tensor) -> Tensor:
    return F.layer_norm(row, row.shape[-1:])
