"""Turn a frame into the float32 matrix that a backbone reads. Types, vocabularies and scales are fixed once."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from relpfn.data.columns import Kind, by_frequency, kind_of, to_codes, to_numbers
from relpfn.data.dates import DAY, NEVER, as_times, date_format, to_ticks
from relpfn.data.keys import as_text

FEW_LEVELS = 12  # up to here, labels keep their order, which often means something; past it, frequency means more
LIMIT = 1e15  # in typical deviations; its square still fits float32


@dataclass(frozen=True)
class Encoding:
    """How one column is read."""

    kind: Kind
    labels: list[str] = field(default_factory=list)
    centre: float = 0.0
    scale: float = 1.0
    spelling: str | None = None  # of dates written as text, so that "01/11" means one day in any batch

    @classmethod
    def fit(cls, values: pd.Series) -> "Encoding | None":
        """None for a column that can tell nothing: an id, free text, or one value throughout."""
        spelling = None if values.dtype.kind in "biuf" else date_format(values, f"Column {values.name!r}")
        # A pandas category was declared by someone, so it is no free text.
        kind = "date" if spelling is not None else kind_of(values, categorical=values.dtype == "category")
        if kind is None:
            return None
        if kind == "category":
            labels = by_frequency(values)
            if len(labels) <= FEW_LEVELS:
                ordered = values.dtype == "category" and values.cat.ordered
                labels = list(as_text(values.cat.categories if ordered else to_codes(values)[1]).unique())
            return cls(kind, labels) if len(labels) + values.hasnans > 1 else None
        numbers = cls(kind, spelling=spelling)._numbers(values)
        present = numbers[~np.isnan(numbers)]
        if not len(present) or (len(present) == len(numbers) and present.min() == present.max()):
            return None
        return replace(cls.of_numbers(numbers, kind), spelling=spelling)

    @classmethod
    def of_numbers(cls, numbers: np.ndarray, kind: Kind = "number") -> "Encoding":
        # Medians, so that one wild value does not round all the others to the same float32.
        present = numbers[~np.isnan(numbers)]
        centre = _middle(present)
        spread = np.abs(present - centre)
        return cls(kind, centre=centre, scale=_middle(spread[spread > 0]) if spread.any() else 1.0)

    def apply(self, values: pd.Series) -> np.ndarray:
        if self.kind == "category":
            codes, labels = pd.factorize(values)
            known = pd.Index(self.labels, dtype="str").get_indexer(as_text(labels))
            by_code = np.append(np.where(known < 0, np.nan, known), np.nan)  # a missing value's code is -1, the last
            return by_code[codes].astype(np.float32)
        return self.scaled(self._numbers(values))

    def scaled(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return ((numbers - self.centre) / self.scale).clip(-LIMIT, LIMIT).astype(np.float32)

    def _numbers(self, values: pd.Series) -> np.ndarray:
        where = f"Column {values.name!r}"
        if self.kind == "number":
            return to_numbers(values, where)
        ticks = to_ticks(as_times(values, where, self.spelling))
        return np.where(ticks == NEVER, np.nan, ticks / DAY)


def fit_encodings(frame: pd.DataFrame) -> dict[int, Encoding]:
    """An encoding for each column, by position, that can tell something."""
    fitted = (Encoding.fit(values) for _, values in frame.items())
    return {position: encoding for position, encoding in enumerate(fitted) if encoding is not None}


def encode(frame: pd.DataFrame, encodings: dict[int, Encoding]) -> np.ndarray:
    """(rows, columns). With no usable column it gives one of zeros, so that a backbone can still answer."""
    matrix = np.zeros((max(1, len(encodings)), len(frame)), np.float32)
    for out, (position, encoding) in zip(matrix, encodings.items(), strict=False):
        out[:] = encoding.apply(frame.iloc[:, position])
    return matrix.T


def _middle(values: np.ndarray) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
