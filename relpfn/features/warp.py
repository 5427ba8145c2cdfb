"""The scale on which a network reads a numeric label, and answers."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri


@dataclass(frozen=True)
class Warp:
    """A rising map of the label, fixed by a context: halfway between normal scores and the label itself.

    Normal scores alone would hide how far out a large label is, and the label alone would leave a skewed
    one's usual values too close to tell apart. Beyond the context's labels the map is a straight line.
    """

    labels: np.ndarray  # the context's distinct labels, ascending
    scores: np.ndarray  # where each of them goes
    slope: float  # of the straight line

    @classmethod
    def fit(cls, y: np.ndarray) -> "Warp":
        labels, position, counts = np.unique(y, return_inverse=True, return_counts=True)
        deviation = float(y.std())
        if len(labels) == 1:
            return cls(labels, np.zeros(1), np.inf)  # every answer comes back as the one label
        normal = ndtri((np.cumsum(counts) - counts / 2) / len(y))
        scores = normal + 3 * np.arcsinh((labels - y.mean()) / deviation / 3)
        centre, spread = scores[position].mean(), scores[position].std()
        return cls(labels, (scores - centre) / spread, float(1 / (deviation * spread)))

    def apply(self, y: np.ndarray) -> np.ndarray:
        beyond = y - y.clip(self.labels[0], self.labels[-1])
        extra = np.multiply(beyond, self.slope, out=np.zeros(y.shape), where=beyond != 0)
        return np.asarray(np.interp(y, self.labels, self.scores) + extra)

    def invert(self, scores: np.ndarray) -> np.ndarray:
        beyond = scores - scores.clip(self.scores[0], self.scores[-1])
        return np.asarray(np.interp(scores, self.scores, self.labels) + beyond / self.slope)
