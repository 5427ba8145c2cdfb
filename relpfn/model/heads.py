"""What differs between a yes/no label and a number, inside the kernel network: how it is read, answered and scored."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from relpfn.model.cells import NEARBY_LABELS, RANK, SIZE

# The levels of the quantiles that a numeric network gives. They crowd into the tails, which decide a skewed mean.
LEVELS = (1 - np.cos(np.pi * (np.arange(41) + 0.5) / 41)) / 2
PENALTIES = (0.001, 0.01, 0.05, 0.25, 1.0, 5.0)  # of the linear guess, per context row


class Reading(NamedTuple):
    """A context's labels, as the network takes them."""

    label: Tensor  # (batch, rows), standardised
    inputs: Tensor  # (batch, rows, 3): the first state of a context row, which is zero for a query
    guess: Tensor  # (batch, rows): a first answer, which the network corrects
    guesser: Tensor  # (batch, ...): what `guess` needs to answer for queries


class YesNo:
    """Labels are 0 or 1. The first guess is the base rate, and the answer is a logit."""

    outputs = 1

    def read(self, cells: Tensor, y: Tensor) -> Reading:
        rate = (y.sum(1, keepdim=True) + 1) / (y.shape[1] + 2)
        label = (y - rate) / (rate * (1 - rate)).sqrt()
        inputs = torch.stack([label, 2 * y - 1, torch.ones_like(y)], -1)
        return Reading(label, inputs, rate.logit().expand_as(y), rate.logit())

    def guess(self, cells: Tensor, guesser: Tensor) -> Tensor:
        return guesser.expand(-1, cells.shape[-1])

    def answer(self, output: Tensor, guess: Tensor) -> Tensor:
        return output[..., 0] + guess

    def loss(self, answer: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(answer, target)


class Number:
    """Labels are numbers on the scale of a `Warp`. The first guess is linear, and the answer is quantiles at LEVELS."""

    outputs = len(LEVELS) + 1  # the last says how far to trust the guess

    def read(self, cells: Tensor, y: Tensor) -> Reading:
        inputs = torch.stack([y, y.clamp(-1.5, 1.5), torch.ones_like(y)], -1)
        return Reading(y, inputs, *_ridge(_terms(cells), y))

    def guess(self, cells: Tensor, guesser: Tensor) -> Tensor:
        return (_terms(cells) * guesser[..., None]).sum(1).clamp(-8, 8)

    def answer(self, output: Tensor, guess: Tensor) -> Tensor:
        quantiles, trust = output.split([len(LEVELS), 1], -1)
        return quantiles + trust * guess[..., None] + 0.6 * torch.special.ndtri(output.new_tensor(LEVELS))

    def loss(self, answer: Tensor, target: Tensor) -> Tensor:
        """The logarithm of each table's pinball loss, so that tables with little noise count too."""
        levels, miss = answer.new_tensor(LEVELS), target[..., None] - answer
        pinball = torch.maximum(levels * miss, (levels - 1) * miss).mean((1, 2))
        return (pinball + 0.02).log().mean()


HEADS: dict[str, YesNo | Number] = {"yes_no": YesNo(), "number": Number()}


def _terms(cells: Tensor) -> Tensor:
    """(batch, 3 * columns + 1, rows): each cell's normal score, size and nearby labels, and a constant."""
    normal = torch.special.ndtri((cells[:, :, RANK] / 12**0.5 + 0.5).clamp(0.001, 0.999))
    constant = torch.ones_like(normal[:, :1])
    return torch.cat([normal / 2, cells[:, :, SIZE], cells[:, :, NEARBY_LABELS] / 3, constant], 1)


def _ridge(terms: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Leave-one-out answers (batch, rows) and coefficients (batch, terms), at the penalty whose answers are best."""
    n = y.shape[1]
    strengths, directions = torch.linalg.eigh(terms @ terms.mT)
    rotated = directions.mT @ terms  # (batch, terms, rows)
    shrink = 1 / (strengths.clamp(min=0)[:, None] + n * y.new_tensor(PENALTIES)[:, None])  # (batch, penalties, terms)
    weights = shrink * (rotated @ y[..., None]).mT
    leverage = shrink @ rotated.square()  # (batch, penalties, rows)
    answers = (weights @ rotated - leverage * y[:, None]) / (1 - leverage).clamp(min=1e-3)
    table, best = torch.arange(len(y), device=y.device), (answers - y[:, None]).square().mean(-1).argmin(1)
    return answers[table, best].clamp(-8, 8), (directions @ weights[table, best, :, None])[..., 0]
