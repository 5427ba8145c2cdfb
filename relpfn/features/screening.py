"""Choose among the features of a wide database without ever holding all of them."""

from collections.abc import Iterable, Iterator
from copy import copy
from itertools import islice

import numpy as np
import pandas as pd
from numpy.random import Generator

from relpfn.data.association import as_target, explained
from relpfn.features.feature import Feature
from relpfn.features.synthesizer import FeatureSynthesizer

MOST_UNSCREENED = 1500
SURVIVORS, OWN_COLUMNS = 600, 100  # the entity's own columns compete only with each other
SAMPLE, BLOCK = 2000, 1024  # rows, and features scored at a time


def screen(synthesizer: FeatureSynthesizer, rows: pd.DataFrame, y: pd.Series, rng: Generator) -> list[Feature]:
    """The features of `rows` that vary, each once. Of very many, those that alone tell most about `y` in a sample."""
    few = islice(synthesizer.features(rows.iloc[:0]), MOST_UNSCREENED + 1)
    if sum(1 for _ in few) > MOST_UNSCREENED:
        sample = _sample(y, rng)
        is_category = y.dtype == "category"
        target = as_target((y.cat.codes if is_category else y).to_numpy(float)[sample], is_category)
        synthesizer = copy(synthesizer).keep(_best(synthesizer.features(rows.iloc[sample]), target))
    distinct: dict[tuple[int, bool], Feature] = {}
    for feature in synthesizer.features(rows):
        if not np.isnan(feature.values).all() and (feature.values != feature.values[0]).any():
            distinct.setdefault((hash(feature.values.tobytes()), feature.labels is None), feature)
    return list(distinct.values())


def _sample(y: pd.Series, rng: Generator) -> np.ndarray:
    """Rows to score on, shared equally between the classes as far as each has enough."""
    order = rng.permutation(len(y))
    if y.dtype == "category":
        codes = pd.Series(y.cat.codes.to_numpy()[order])
        order = order[np.argsort(codes.groupby(codes).cumcount().to_numpy(), kind="stable")]
    return np.sort(order[:SAMPLE])


def _best(features: Iterable[Feature], target: np.ndarray) -> list[str]:
    names, scores = [], []
    for block in _blocks(features):
        values = np.array([feature.values for feature in block])
        scores.append(explained(values, [target], bins=int(np.clip(len(target) // 250, 4, 8)))[:, 0])
        names += [feature.name for feature in block]
    # Equal scores come from equal features, of which the first has the shortest path.
    ranked = [names[index] for index in np.unique(-np.concatenate(scores), return_index=True)[1]]
    own = [name for name in ranked if "." not in name]
    return [*ranked[:SURVIVORS], *own[:OWN_COLUMNS]]


def _blocks(features: Iterable[Feature]) -> Iterator[list[Feature]]:
    remaining = iter(features)
    while block := list(islice(remaining, BLOCK)):
        yield block
