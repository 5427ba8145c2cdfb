"""One column of features, and the choice of which columns to compute."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd


class Feature(NamedTuple):
    name: str
    values: np.ndarray  # float64, NaN for missing; positions in `labels` if there are any
    labels: pd.Index | None = None


class Wanted:
    """The features to compute: all, or those with these names.

    A name spells out its path and its column, so a path or a column that no name mentions can be skipped whole.
    """

    def __init__(self, names: Collection[str] | None = None) -> None:
        self.names = None if names is None else set(names)
        # Each name between separators, with every bracket and comma turned into one.
        self._text = _separated("\n".join(["", *(name.rstrip("'") for name in self.names or ()), ""]))

    def path(self, start: str) -> bool:
        """Whether some feature lies on a path that starts like this."""
        return self.names is None or _separated(f"\n{start}") in self._text

    def column(self, subject: str) -> bool:
        """Whether some feature reads this column, given with its path."""
        return self.names is None or _separated(f"\n{subject}\n") in self._text

    def choose(self, features: Iterable[Feature]) -> Iterator[Feature]:
        """The wanted ones among `features`, each under a name of its own."""
        seen: set[str] = set()
        for feature in features:
            while feature.name in seen:  # a column may happen to be called `count(orders)`
                feature = feature._replace(name=feature.name + "'")
            seen.add(feature.name)
            if self.names is None or feature.name in self.names:
                yield feature


_SEPARATORS = str.maketrans("(),=→", "\n" * 5)


def _separated(text: str) -> str:
    return text.translate(_SEPARATORS)
