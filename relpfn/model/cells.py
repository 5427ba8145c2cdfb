"""Describe each cell by where it stands in its column, and by the labels found near it.

These descriptors are the kernel network's input. They come from the context rows alone, and a context
row's own label is left out of its label means, so that context rows look like query rows.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

WINDOWS = (0.0, 1 / 40, 1 / 12, 1 / 4)  # half-widths of the label means, as shares of the context
CELL_FEATURES = 6 + len(WINDOWS)
COLUMN_FEATURES = 7 + len(WINDOWS)
# Places among a cell's features. There is one label mean for each window, and two linear terms follow them.
RANK, SIZE, MISSING, TIES, LABEL_MEANS = range(5)
NEARBY_LABELS = LABEL_MEANS + WINDOWS.index(1 / 12)


@dataclass
class Columns:
    """A context's sorted columns. Tensors are (batch, columns, ...)."""

    ordered: Tensor  # ascending values; missing ones come last, as infinity
    tie_ends: Tensor  # for each of those, where its run of equal values stops
    present: Tensor  # how many are not missing
    label_sums: Tensor  # running sum of standardised labels, in that order
    mean: Tensor
    deviation: Tensor
    slopes: Tensor  # of the label on the column's rank: alone, and among all columns
    summary: Tensor  # (batch, columns, COLUMN_FEATURES)


def describe_context(x: Tensor, y: Tensor) -> tuple[Tensor, Columns]:
    """Cells (batch, columns, CELL_FEATURES, rows) of the context, and the columns for later queries."""
    x = x.mT.contiguous()
    batch, width, n = x.shape
    label = ((y - y.mean(1, keepdim=True)) / (y.std(1, keepdim=True, correction=0) + 1e-3))[:, None]
    ordered, order = x.nan_to_num(nan=math.inf).sort(-1)

    # Rows with equal values share their mean label, so that row order does not matter.
    position = torch.arange(n, device=x.device)
    new = F.pad(ordered[..., 1:] != ordered[..., :-1], (1, 1), value=True)
    start = (position * new[..., :-1]).cummax(-1).values
    stop = torch.where(new[..., 1:], position + 1, n).flip(-1).cummin(-1).values.flip(-1)
    sums = _running_sum(label.expand_as(x).gather(-1, order))
    sums = _running_sum((sums.gather(-1, stop) - sums.gather(-1, start)) / (stop - start))

    mean = x.nanmean(-1, keepdim=True).nan_to_num()
    deviation = (x - mean).square().nanmean(-1, keepdim=True).nan_to_num().sqrt()
    present = (~x.isnan()).sum(-1, keepdim=True)
    columns = Columns(ordered, stop, present, sums, mean, deviation, slopes=mean, summary=mean)
    below, through = (torch.empty_like(order).scatter_(-1, order, bound) for bound in (start, stop))
    features = _locate(x, below, through, columns, own_label=label)

    rank, label_means = features[RANK], features[LABEL_MEANS:]
    correlation = (rank * label).mean(-1, keepdim=True)
    gram = rank @ rank.mT / n
    penalty = (0.02 + 2 * width / n) * torch.eye(width, device=x.device)
    coefficient = torch.linalg.solve_ex(gram + penalty, correlation).result
    columns.slopes = torch.cat([correlation, coefficient], -1)
    gains = [(20 * (local * label).mean(-1, keepdim=True) / 3).asinh() for local in label_means]
    columns.summary = torch.cat(
        [
            *gains,
            (columns.slopes * n**0.5).abs().asinh(),
            gram.square().sum(-1, keepdim=True).clamp(min=1).log(),  # how redundant the column is
            features[TIES].square().mean(-1, keepdim=True).sqrt(),  # how discrete
            1 - present / n,
            x.new_tensor([math.log(n / 256), math.log(width / 16)]).expand(batch, width, 2),
        ],
        -1,
    )
    return _stack(features, columns), columns


def describe_queries(x: Tensor, columns: Columns) -> Tensor:
    """Cells (batch, columns, CELL_FEATURES, rows) of rows outside the context."""
    x = x.mT.contiguous()
    key = x.nan_to_num(nan=math.inf)
    below = torch.searchsorted(columns.ordered, key)
    following = below.clamp(max=columns.ordered.shape[-1] - 1)
    through = torch.where(columns.ordered.gather(-1, following) == key, columns.tie_ends.gather(-1, following), below)
    return _stack(_locate(x, below, through, columns, own_label=None), columns)


def _locate(x: Tensor, below: Tensor, through: Tensor, columns: Columns, own_label: Tensor | None) -> list[Tensor]:
    """Rank, size, missingness, ties and nearby labels, given how many context values lie below and up to each."""
    n = columns.ordered.shape[-1]
    missing = x.isnan()
    itself, own = (0, 0.0) if own_label is None else (1, own_label)
    rank = (((below + through) / (2 * columns.present.clamp(min=1)) - 0.5) * 12**0.5).masked_fill(missing, 0)
    size = ((x - columns.mean) / (columns.deviation + 1e-12)).nan_to_num().clamp(-30, 30)
    size = size.abs().log1p().copysign(size)
    features = [rank, size, missing.float(), 2 * ((through - below - itself) / n).sqrt()]
    # The missing cells of a column are a group of their own: no window crosses into or out of it.
    floor, ceiling = missing * columns.present, torch.where(missing, n, columns.present)
    for share in WINDOWS:
        reach = math.ceil(share * n)
        start, stop = torch.maximum(below - reach, floor), torch.minimum(through + reach, ceiling)
        total = columns.label_sums.gather(-1, stop) - columns.label_sums.gather(-1, start) - own
        features.append(3 * total / (stop - start + (8 - itself)))  # 8 pseudo-rows shrink small groups
    return features


def _stack(features: list[Tensor], columns: Columns) -> Tensor:
    linear = [3 * features[RANK] * slope for slope in columns.slopes.split(1, -1)]
    return torch.stack(features + linear, 2)


def _running_sum(values: Tensor) -> Tensor:
    return F.pad(values.cumsum(-1), (1, 0))
