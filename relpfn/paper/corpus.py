"""A profile's pretraining tasks: generated in parallel, one seed an item, and kept on disk in shards."""

from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path
from zlib import crc32

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from tqdm.auto import tqdm

from relpfn.paper.profile import Corpus, Stage
from relpfn.prior.plurel import REL_SALT, sample_database, sample_table
from relpfn.prior.plurel.examples import database_examples, table_examples
from relpfn.prior.tabular import Example
from relpfn.storage import atomic, code_fingerprint, fingerprint
from relpfn.threads import one_thread

SHARD = 100  # tables or databases a file
CODE = ("prior/*.py", "features/*.py", "tasks/plurel.py", "encoding.py", "paper/corpus.py")


def stage_key(corpus: Corpus, name: str) -> str:
    return f"{name}-{fingerprint(corpus.stages[name], corpus.rows, corpus.targets, code_fingerprint(*CODE))}"


def load_stage(corpus: Corpus, name: str, runs: Path) -> np.ndarray:
    """A stage's tasks as (tasks, rows, columns), the label last. Whatever `runs` lacks is generated."""
    stage = corpus.stages[name]
    shards = {
        start: runs / "corpus" / stage_key(corpus, name) / f"{start}.npy" for start in range(0, stage.count, SHARD)
    }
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
    stage, tasks = corpus.stages[name], []
    for item in items:
        rng = np.random.default_rng([crc32(name.encode()), item])
        examples = chain.from_iterable(
            _examples(rng, stage, corpus.rows) for _ in count()
        )  # redrawn if short of targets
        tasks += [np.column_stack([example.x, example.target]) for example in islice(examples, corpus.targets)]
    return np.stack(tasks)


def _examples(rng: Generator, stage: Stage, rows: int) -> Iterator[Example]:
    if stage.schema == "single":
        return table_examples(rng, sample_table(rng, stage.columns, rows))
    db = sample_database(rng, stage.sizes, REL_SALT if stage.schema == "rel-salt" else None)
    return database_examples(rng, db, rows, stage.columns - 1)
