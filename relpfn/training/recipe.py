"""Train the default model from its recipe: phases, each continuing from the one before."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from relpfn.model.checkpoint import build, load_model
from relpfn.prior.plurel import Sizes, sample_database
from relpfn.prior.tabular import Example, sample_example
from relpfn.settings import Settings
from relpfn.storage import fingerprint
from relpfn.tasks.events import event_examples
from relpfn.tasks.plurel import database_examples
from relpfn.training.trainer import Batch, Optimiser, train

PLUREL_SHARE = 0.12  # of the relational batches; the others come from the event prior


@dataclass(frozen=True)
class Phase(Settings):
    steps: int
    optimiser: Optimiser
    contexts: tuple[int, ...]  # a batch draws one of these, and one of the widths
    widths: tuple[int, ...]
    queries: int
    batch: int  # tables in a batch of typical size; larger tables come in smaller batches
    relational: float = 0.0  # the share of batches that are DFS tasks on generated databases


@dataclass(frozen=True)
class Recipe(Settings):
    seed: int
    model: dict[str, Any]
    phases: tuple[Phase, ...]


def train_recipe(recipe: Recipe, runs: Path) -> list[Path]:
    """Each phase's checkpoint, training whatever `runs` does not hold yet."""
    model, paths = build("kernel_net", recipe.model, recipe.seed), []
    for index, phase in enumerate(recipe.phases):
        folder = runs / f"phase{index + 1}-{fingerprint(recipe.seed, recipe.model, recipe.phases[: index + 1])}"
        train(model, partial(sample_batch, phase, (recipe.seed, index)), {"last": phase.steps}, phase.optimiser, folder)
        paths.append(folder / "last.safetensors")
        model = load_model(paths[-1])
    return paths


def sample_batch(phase: Phase, stream: tuple[int, int], step: int) -> Batch:
    rng = np.random.default_rng([*stream, step])
    relational = rng.random() < phase.relational
    context, width = int(rng.choice(phase.contexts)), int(rng.choice(phase.widths))
    cost = (context + phase.queries) * (width + 12 + context / 32) / 20_000
    size = max(2, round(phase.batch / cost**0.5))
    if not relational:
        examples = [sample_example(rng, context, phase.queries, width) for _ in range(size)]
    elif rng.random() < PLUREL_SHARE:
        examples = list(islice(_plurel_examples(rng, context + phase.queries, width), size))
    else:
        examples = list(islice(event_examples(rng, context, phase.queries, width), size))
    return Batch(np.stack([e.x for e in examples]), np.stack([e.target for e in examples]), context)


def _plurel_examples(rng: np.random.Generator, rows: int, width: int) -> Iterator[Example]:
    sizes = Sizes(tables=(3, 4), columns=(4, 10), entity_rows=(100, 600), activity_rows=(rows, rows + 300))
    while True:
        yield from islice(database_examples(rng, sample_database(rng, sizes), rows, width), 3)
