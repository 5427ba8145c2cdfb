"""The rows that a fitted model keeps, so that a small network can later be taught its answers."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from relpfn.data.dates import as_times, from_ticks
from relpfn.features.synthesizer import FeatureSynthesizer

EXAMPLES = 20_000


def choose_examples(synthesizer: FeatureSynthesizer, rows: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """The keys, cutoffs and facts of training rows, in random order. Some are moved on to the next cutoff.

    Features drift together, and the training cutoffs may be few: a network that met only those is lost at the next.
    """
    key = synthesizer.key or synthesizer.db.tables[synthesizer.entity].primary_key
    named = [key, synthesizer.time, *(synthesizer.links or ()), *synthesizer.facts_]
    examples = rows[[name for name in rows if name in named]]
    if synthesizer.time is not None:
        cutoffs = synthesizer.db.ticks(rows[synthesizer.time], f"rows.{synthesizer.time}")
        examples = _with_moved_copies(synthesizer, examples, cutoffs, _next_cutoff(synthesizer, rows, cutoffs))
    return examples.iloc[rng.permutation(len(examples))[:EXAMPLES]]


def _next_cutoff(synthesizer: FeatureSynthesizer, rows: pd.DataFrame, cutoffs: np.ndarray) -> int:
    """When the last label is known; if that is not stated, the shortest step between cutoffs after the last."""
    steps = np.diff(np.unique(cutoffs))
    shortest_step = steps.min() if len(steps) else 0
    known_at = synthesizer.known_at(rows, cutoffs)
    moment = cutoffs.max() + shortest_step if known_at is None else known_at.max()
    for table in synthesizer.states_.values():
        if table.end is not None and table.patience is not None:  # any later, the table would count as stale
            moment = min(moment, table.end + table.patience)
    return int(moment)


def _with_moved_copies(
    synthesizer: FeatureSynthesizer, rows: pd.DataFrame, cutoffs: np.ndarray, moment: int
) -> pd.DataFrame:
    """`rows`, and the later half of them again at `moment`. A date among their facts stays as far from its cutoff."""
    dates = {
        name: as_times(rows[name], f"rows.{name}", fact.spelling)
        for name, fact in synthesizer.facts_.items()
        if fact.kind == "date"
    }
    dates[str(synthesizer.time)] = pd.Series(from_ticks(cutoffs, synthesizer.db.zoned), rows.index)
    wait = (moment - cutoffs).astype("timedelta64[us]")
    moved = rows.assign(**{name: values + wait for name, values in dates.items()})
    is_late = cutoffs >= np.median(cutoffs)
    return pd.concat([rows.assign(**dates), moved[is_late]], ignore_index=True).drop_duplicates()
