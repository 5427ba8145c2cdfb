"""Pretraining tasks: generate, flatten, subsample the columns, and make one column a binary target."""

from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.random import Generator
from tqdm.auto import tqdm

from relpfn.data.database import Database
from relpfn.data.dates import ALWAYS
from relpfn.encoding import Encoding
from relpfn.features.plan import make_plan
from relpfn.features.synthesis import Synthesis
from relpfn.paper.profile import Corpus, Stage
from relpfn.prior.plurel import REL_SALT, sample_database, sample_table
from relpfn.storage import atomic, code_fingerprint, fingerprint
from relpfn.threads import one_thread

SHARD = 100  # tables or databases a file
CODE = ("prior/[gln]*.py", "prior/s*.py", "prior/plurel.py", "features/*.py", "encoding.py", "paper/corpus.py")


def stage_key(corpus: Corpus, name: str) -> str:
    return f"{name}-{fingerprint(corpus.stages[name], corpus.rows, corpus.targets, code_fingerprint(*CODE))}"


def load_stage(corpus: Corpus, name: str, runs: Path) -> np.ndarray:
    """A stage's tasks as (tasks, rows, columns), the label last. Whatever `runs` lacks is generated."""
    stage = corpus.stages[name]
    shards = {start: runs / "corpus" / stage_key(corpus, name) / f"{start}.npy" for start in range(0, stage.count, SHARD)}
    if missing := [start for start, path in shards.items() if not path.exists()]:
        jobs = (delayed(make_tasks)(corpus, name, range(start, min(start + SHARD, stage.count))) for start in missing)
        made = Parallel(return_as="generator")(jobs)
        for start, tasks in zip(tqdm(missing, name, disable=None, leave=False), made, strict=True):
            with atomic(shards[start]) as temporary:
                np.save(temporary, tasks)
    return np.concatenate([np.load(path) for path in shards.values()])


@one_thread()
def make_tasks(corpus: Corpus, name: str, items: range) -> np.ndarray:
    """Each item has its own seed, so the tasks do not depend on how the work is shared out."""
    tasks: list[np.ndarray] = []
    for item in items:
        rng = np.random.default_rng([crc32(name.encode()), item])
        while not (made := _sample_tasks(rng, corpus, corpus.stages[name])):
            pass  # every column was constant
        tasks += made
    return np.stack(tasks)


def binarise(rng: Generator, values: np.ndarray, is_category: bool) -> np.ndarray | None:
    """One category against the rest, or above the median. None if that leaves a class with under two rows."""
    present = values[~np.isnan(values)]
    if not len(present):
        return None
    label = values == rng.choice(present) if is_category else values > np.median(present)
    return label if 2 <= label.sum() <= len(present) - 2 else None


def _sample_tasks(rng: Generator, corpus: Corpus, stage: Stage) -> list[np.ndarray]:
    source: pd.DataFrame | Database
    if stage.schema == "single":
        source = sample_table(rng, stage.columns, corpus.rows)
        targets = [("", column) for column in source]
    else:
        source = sample_database(rng, stage.sizes, REL_SALT if stage.schema == "rel-salt" else None)
        targets = [(name, column) for name, table in source.tables.items() for column in table.attributes]
    tasks = []
    for name, column in (targets[index] for index in rng.permutation(len(targets))):
        df = source.tables[name].df if isinstance(source, Database) else source
        rows = rng.choice(len(df), corpus.rows, replace=len(df) < corpus.rows)
        label = binarise(rng, df[column].to_numpy(float)[rows], is_category=df[column].dtype.kind == "i")
        if label is None:
            continue
        if isinstance(source, Database):
            features = _flatten(rng, source, name, column, rows, stage.columns - 1)
        else:
            features = [df[other].to_numpy(float)[rows] for other in df if other != column]
        if features:
            tasks.append(np.column_stack([*map(_to_float32, features), label]))
        if len(tasks) == corpus.targets:
            break
    return tasks


def _flatten(rng: Generator, db: Database, name: str, target: str, rows: np.ndarray, width: int) -> list[np.ndarray]:
    """`width` DFS columns. A timed row is described as it arrives; any other, at a moment in the later half."""
    if name in db.times:
        cutoffs = db.times[name][rows] + 1
    else:
        moments = np.concatenate(list(db.times.values()))
        cutoffs = rng.choice(moments[moments >= np.median(moments)], len(rows)) + 1
    plan = make_plan(db, name, int(cutoffs.max(initial=ALWAYS)), "paper", 2, [target])
    features = [f.values for f in Synthesis(db, plan).features(rows, cutoffs) if (f.values > np.fmin.reduce(f.values)).any()]
    order = np.resize(rng.permutation(len(features)), width)  # too few columns are repeated, not padded with zeros
    return [features[index] for index in order] if features else []


def _to_float32(values: np.ndarray) -> np.ndarray:
    column = pd.Series(values, name="x")
    return (Encoding.fit(column) or Encoding("number")).apply(column)
