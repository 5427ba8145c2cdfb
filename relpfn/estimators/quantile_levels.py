"""From the quantiles that a network gives to those that a user asks for."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline


def interpolation_weights(given: np.ndarray, levels: ArrayLike) -> np.ndarray:
    """(levels, given): the share of each given level's quantile in each wanted one."""
    wanted = np.atleast_1d(np.asarray(levels, float))
    if wanted.ndim != 1 or not ((wanted > 0) & (wanted < 1)).all():
        raise ValueError(f"levels must be a list of numbers between 0 and 1, such as [0.1, 0.9], not {levels!r}.")
    return np.asarray(make_interp_spline(given, np.eye(len(given)), k=1)(wanted.clip(given[0], given[-1])))
