"""The kernel network's two ways of passing information from context rows to other rows.

Both measure how alike two rows are by a distance summed over the columns, each column weighted by a
learned relevance. Both leave a context row out of its own answer, and both need memory in proportion
to the context's length, not its square.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relpfn.model.backbone import MAX_LOGITS

COORDINATES = 2  # per column and head
TILE = 64  # rows; matrix products are fastest on whole multiples


class Scaling(NamedTuple):
    """Both are (batch, columns, heads * COORDINATES, 1)."""

    weight: Tensor  # the root of each column's relevance
    shift: Tensor  # puts the context's mean point at zero


class AttentionMemory(NamedTuple):
    scaling: Scaling
    key: Tensor  # (batch, heads, head width + columns * COORDINATES + 2, context rows)
    value: Tensor  # (batch, heads, context rows, head width)


class RidgeMemory(NamedTuple):
    scaling: Scaling
    anchors: Tensor  # (batch, columns * COORDINATES, anchors)
    projection: Tensor  # (batch, anchors, anchors): from likeness to the anchors to whitened features
    weights: Tensor  # (batch, anchors, values)


class Distance(nn.Module):
    """Turns each head's cell coordinates into one point per row, scaled by column relevance."""

    def __init__(self, column_width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.relevance = nn.Linear(column_width, 2 * heads)

    def fit(self, coordinates: Tensor, column: Tensor) -> Scaling:
        share, sharpness = self.relevance(column).float().chunk(2, -1)
        weight = (4 * share.softmax(1) * F.softplus(sharpness + 1) + 1e-8).sqrt()
        weight = weight.repeat_interleave(coordinates.shape[2] // self.heads, -1)[..., None].to(coordinates.dtype)
        return Scaling(weight, -weight * coordinates.mean(-1, keepdim=True))

    def forward(self, coordinates: Tensor, scaling: Scaling) -> Tensor:
        """(batch, columns, heads * coordinates, rows) -> (batch, heads, columns * coordinates, rows)"""
        points = torch.addcmul(scaling.shift, coordinates, scaling.weight)
        return points.unflatten(2, (self.heads, -1)).transpose(1, 2).flatten(2, 3)


class Attention(nn.Module):
    """Attention whose logit is a dot product of row states, less half the squared distance."""

    def __init__(self, row_width: int, column_width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.coordinates = heads * COORDINATES
        self.distance = Distance(column_width, heads)
        self.query, self.key_value = nn.Linear(row_width, row_width), nn.Linear(row_width, 2 * row_width)
        self.out = nn.Linear(row_width, row_width)
        nn.init.zeros_(self.out.weight)

    def fit(self, row: Tensor, coordinates: Tensor, column: Tensor) -> AttentionMemory:
        scaling = self.distance.fit(coordinates, column)
        points, half_square = self._points(coordinates, scaling)
        key, value = self.key_value(row).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 4, 1)
        key = torch.cat([key, points, half_square, torch.ones_like(half_square)], 2)
        return AttentionMemory(scaling, key, value.mT.contiguous())

    def forward(self, row: Tensor, coordinates: Tensor, memory: AttentionMemory, is_context: bool) -> Tensor:
        """The message (batch, rows, row width) that each row gets from the context."""
        scaling, key, value = memory
        points, half_square = self._points(coordinates, scaling)
        query = self.query(row).unflatten(-1, (self.heads, -1)).permute(0, 2, 3, 1)
        # The query's own square changes no weight, but keeps the logits that matter small enough for bfloat16.
        query = torch.cat([query * query.shape[2] ** -0.5, points, torch.ones_like(half_square), half_square], 2).mT
        rows_that_fit = MAX_LOGITS // (len(key) * self.heads * key.shape[-1])
        step = max(1, rows_that_fit // TILE) * TILE
        # Small results kept between the pieces' large logits would stop the allocator from reusing their memory.
        mixed = value.new_empty(*query.shape[:3], value.shape[-1])
        for start, piece in zip(range(0, query.shape[2], step), query.split(step, 2), strict=True):
            logits = piece @ key
            if is_context:
                with torch.no_grad():  # a weight of zero gets no gradient anyway
                    logits.diagonal(start, -2, -1).fill_(-1e4)
            mixed[:, :, start : start + step] = logits.softmax(-1, dtype=logits.dtype) @ value
        return self.out(mixed.transpose(1, 2).flatten(2))

    def _points(self, coordinates: Tensor, scaling: Scaling) -> tuple[Tensor, Tensor]:
        points = self.distance(coordinates, scaling)
        return points, -0.5 * (points * points).sum(2, keepdim=True, dtype=points.dtype)


class Ridge(nn.Module):
    """Kernel ridge regression of the row states, with a Laplace kernel.

    Attention averages its neighbours; this solves for them jointly, which would take attention many
    layers. The kernel is seen through the first context rows as anchors (Nystroem's method).
    """

    def __init__(self, row_width: int, column_width: int, anchors: int, values: int = 8) -> None:
        super().__init__()
        self.anchors = anchors
        self.coordinates = COORDINATES
        self.distance = Distance(column_width, 1)
        self.penalty = nn.Linear(column_width, 1)
        self.value, self.out = nn.Linear(row_width, values - 1), nn.Linear(values + 1, row_width)

    def fit(self, row: Tensor, coordinates: Tensor, column: Tensor, label: Tensor) -> tuple[RidgeMemory, Tensor]:
        """The fitted regression, and the context rows' leave-one-out answers."""
        scaling = self.distance.fit(coordinates, column)
        penalty = F.softplus(self.penalty(column.mean(1)).float())[..., None] + 0.05
        target = torch.cat([label[..., None], self.value(row).float()], -1)
        points = self.distance(coordinates, scaling)[:, 0].float()
        with torch.autocast(row.device.type, enabled=False):
            anchors = points[..., : self.anchors]
            identity = torch.eye(anchors.shape[-1], device=row.device)
            kernel = _laplace(anchors, points)  # (batch, anchors, rows)
            whiten = _InverseRoot.apply(kernel[..., : self.anchors] + 0.01 * identity)
            features = whiten @ kernel
            root = _InverseRoot.apply(features @ features.mT + penalty * identity)
            features = root @ features
            target = target - target.mean(1, keepdim=True)
            weights = features @ target
            leverage = features.square().sum(1)[..., None]
            rest = (1 - leverage).clamp(min=1e-3)
            answer = self._answer((features.mT @ weights - leverage * target) / rest, leverage / rest)
            memory = RidgeMemory(scaling, anchors, root @ whiten, weights)
        return memory, self.out(answer)

    def forward(self, coordinates: Tensor, memory: RidgeMemory) -> Tensor:
        scaling, anchors, projection, weights = memory
        points = self.distance(coordinates, scaling)[:, 0].float()
        with torch.autocast(points.device.type, enabled=False):
            features = projection @ _laplace(anchors, points)
            answer = self._answer(features.mT @ weights, features.square().sum(1)[..., None])
        return self.out(answer)

    @staticmethod
    def _answer(mean: Tensor, variance: Tensor) -> Tensor:
        return torch.cat([3 * mean, (variance + 1e-3).sqrt()], -1)


def _laplace(a: Tensor, b: Tensor) -> Tensor:
    """exp(-distance) between points (batch, dimensions, count), rounded off where two coincide."""
    square = torch.baddbmm(a.square().sum(1)[..., None] + b.square().sum(1)[:, None], a.mT, b, alpha=-2)
    return (-0.5 * (square.clamp(min=0) + 0.05).sqrt()).exp()


class _InverseRoot(torch.autograd.Function):
    """R with R'R = inverse(A). Only R'R is ever used, which makes the gradient two products, not four solves."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor) -> Tensor:
        factor = torch.linalg.cholesky_ex(matrix).L
        identity = torch.eye(matrix.shape[-1], device=matrix.device)
        root = torch.linalg.solve_triangular(factor, identity, upper=False)
        ctx.save_for_backward(root)
        return root

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (root,) = ctx.saved_tensors
        return -0.5 * root.mT @ (gradient @ root.mT) @ root
