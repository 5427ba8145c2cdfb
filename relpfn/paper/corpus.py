"""Pretraining examples: generated in parallel, one seed an item, and kept on disk in shards."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
from joblib import Parallel, delayed

from relpfn.paper.cache import cache_key
from relpfn.paper.profile import Corpus
from relpfn.progress import progress
from relpfn.storage import atomic
from relpfn.threads import one_thread

SHARD = 50  # tables or databases a file
SAMPLE = range(2)  # the items by which a generator is recognised
MAX_DRAWS = 1000  # for one item


class StoredStage(NamedTuple):
    key: str
    shards: list[Path]

    def load(self) -> np.ndarray:
        """(examples, rows, columns), the label last."""
        return np.concatenate([np.load(shard) for shard in self.shards])


def store_stage(corpus: Corpus, name: str, runs: Path) -> StoredStage:
    """Generate whatever `runs` lacks of this stage."""
    stage = corpus.stages[name]
    # What the generator makes is part of the key, so an edited or patched library never meets an old corpus.
    sample = cache_key(make_examples(corpus, name, SAMPLE))
    key = cache_key(name, replace(stage, count=0), corpus.rows, corpus.targets, corpus.generator, sample)
    ranges = [range(start, min(start + SHARD, stage.count)) for start in range(0, stage.count, SHARD)]
    shards = {runs / "corpus" / f"{name}-{key}" / f"{items.start}-{items.stop}.npy": items for items in ranges}
    missing = {path: items for path, items in shards.items() if not path.exists()}
    if missing:
        (in_a_worker,) = Parallel()([delayed(make_examples)(corpus, name, SAMPLE)])
        is_patched_here = cache_key(in_a_worker) != sample  # then only this process has the generator that is meant
        workers = Parallel(1 if is_patched_here else None, return_as="generator")
        made = workers(delayed(make_examples)(corpus, name, items) for items in missing.values())
        for path, examples in zip(missing, progress(made, f"{name}, shards", len(missing)), strict=True):
            with atomic(path) as temporary:
                np.save(temporary, examples)
    return StoredStage(f"{key}-{stage.count}", list(shards))


@one_thread()
def make_examples(corpus: Corpus, name: str, items: range) -> np.ndarray:
    """Each item has its own seed, so the examples do not depend on how the work is shared out."""
    return np.stack([example for item in items for example in _item_examples(corpus, name, item)])


def _item_examples(corpus: Corpus, name: str, item: int) -> list[np.ndarray]:
    if corpus.generator is None:
        raise ValueError("This corpus has no generator. Take it from the generation notebook, or give it one.")
    rng, examples = np.random.default_rng([crc32(name.encode()), item]), []
    for _ in range(MAX_DRAWS):  # a table that has too few targets is followed by another
        for example in corpus.generator(rng, corpus.stages[name], corpus.rows):
            examples.append(np.column_stack([example.x, example.target]))
            if len(examples) == corpus.targets:
                return examples
    raise ValueError(f"The generator of stage {name} gave {len(examples)} examples in {MAX_DRAWS} draws.")
