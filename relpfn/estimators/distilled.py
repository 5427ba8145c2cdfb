"""Small networks that have learnt to give a fitted model's answers, hundreds of times faster."""

from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import softmax
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from relpfn.estimators.label_ends import piles_of, snap_to_piles
from relpfn.estimators.model_file import Arrays, Header
from relpfn.estimators.network import BATCH, Network
from relpfn.estimators.quantile_levels import interpolation_weights

LESSONS = 30_000  # rows that the model is asked about
MOST_BLENDS = 15  # made-up rows for each real one
EPOCHS = 20
LEVELS = np.array([0.015, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.985])


class Distilled:
    """`notes` holds what turns the network's outputs into answers."""

    def __init__(self, network: Network, notes: dict[str, Any]) -> None:
        self.network, self.notes = network, notes

    @property
    def columns_read_(self) -> list[str]:
        return list(self.network.encodings)

    def export(self) -> tuple[Header, Arrays]:
        header, arrays = self.network.export()
        return header | {"notes": self.notes}, arrays

    @classmethod
    def restore(cls, header: Header, arrays: Arrays) -> Self:
        return cls(Network.restore(header, arrays), header["notes"])


class DistilledClassifier(Distilled):
    @classmethod
    def taught(cls, frame: pd.DataFrame, probabilities: np.ndarray, classes: np.ndarray) -> Self:
        network = Network.trained(frame, logits_of(probabilities), _logit_loss, _steps(len(frame)))
        return cls(network, {"classes": classes.tolist()})

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.notes["classes"])

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        logits = self.network.outputs(frame)
        if len(self.classes_) == 2:
            logits = np.column_stack([np.zeros(len(frame)), logits])
        return np.asarray(softmax(logits, axis=1))

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.classes_[self.predict_proba(frame).argmax(1)])


class DistilledRegressor(Distilled):
    """The network gives the mean and then the quantiles at LEVELS, on a scale that is logarithmic in the tails."""

    @classmethod
    def taught(cls, frame: pd.DataFrame, mean: np.ndarray, quantiles: np.ndarray | None) -> Self:
        answers = mean[:, None] if quantiles is None else np.column_stack([mean, quantiles])
        centre = float(np.median(mean))
        scale = float(np.abs(mean - centre).mean()) or 1.0
        network = Network.trained(frame, np.arcsinh((answers - centre) / scale), _amount_loss, _steps(len(frame)))
        limits = [answers.min(), answers.max()]
        piles = [] if quantiles is None else piles_of(quantiles)
        return cls(network, {"centre": centre, "scale": scale, "limits": limits, "piles": piles})

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self._amounts(self.network.outputs(frame)[:, 0])

    def predict_quantiles(self, frame: pd.DataFrame, levels: ArrayLike) -> np.ndarray:
        weights = interpolation_weights(LEVELS, levels)
        quantiles = np.sort(self._amounts(self.network.outputs(frame)[:, 1:]), axis=1)
        if not quantiles.shape[1]:
            raise TypeError("The regressor that this model was distilled from gives no quantiles.")
        return snap_to_piles(quantiles @ weights.T, self.notes.get("piles", []))

    def contributions(self, frame: pd.DataFrame) -> tuple[np.ndarray, float]:
        """What each column adds to the mean, in the label's units, and the mean of the average row."""
        shares = self.network.contributions(frame, np.zeros(len(frame), int))
        start = self.network.average_outputs()[0]
        half_step = shares.sum(1, keepdims=True) / 2 + 1e-9
        slope = self.notes["scale"] * np.cosh(start + half_step) * np.sinh(half_step) / half_step  # of sinh's chord
        return shares * slope, float(self._amounts(start))

    def _amounts(self, outputs: np.ndarray) -> np.ndarray:
        return np.asarray((self.notes["centre"] + self.notes["scale"] * np.sinh(outputs)).clip(*self.notes["limits"]))


def logits_of(probabilities: np.ndarray) -> np.ndarray:
    """Each class's log-odds if there are two, of which only the second is kept; else its centred log-probability."""
    logs = np.log(probabilities.clip(min=1e-6))
    return logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs - logs.mean(1, keepdims=True)


def with_blends(frame: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """`frame`, and made-up rows to fill a short one out: each a real row with some values of another."""
    count = min(max(LESSONS - len(frame), len(frame) // 4), MOST_BLENDS * len(frame))
    own, other = rng.integers(len(frame), size=(2, count))
    share = rng.uniform(0, 0.3, count)
    columns = {
        name: values.array[np.r_[np.arange(len(frame)), np.where(rng.random(count) < share, other, own)]]
        for name, values in frame.items()
    }
    return pd.DataFrame(columns)


def _steps(rows: int) -> int:
    return max(300, EPOCHS * rows // BATCH)


def _logit_loss(outputs: Tensor, logits: Tensor) -> Tensor:
    """Squared error, which counts for less where the answer is all but certain."""
    errors = outputs - logits
    if logits.shape[1] == 1:
        chance, shift = logits.sigmoid(), torch.zeros(())
    else:  # an error that all classes share changes no probability, though it would blur an explanation
        chance = logits.softmax(1)
        shift = (chance * errors).sum(1, keepdim=True)
    return ((errors - shift) ** 2 * (chance * (1 - chance)).sqrt() + 0.005 * shift**2).mean()


def _amount_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """About the absolute error in the label's own units, as seen from each row's mean."""
    weight = targets[:, :1].cosh().clamp(max=30)
    return (smooth_l1_loss(outputs, targets, reduction="none", beta=0.02) * weight).mean()
