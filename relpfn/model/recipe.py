"""Train the default model from its recipe: phases, each continuing from the one before."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from relpfn.model.backbone import Backbone
from relpfn.model.checkpoint import DEFAULT_WEIGHTS, build, load_model, read_header, save_model
from relpfn.model.trainer import Batch, Optimiser, train
from relpfn.prior.activity_examples import event_examples
from relpfn.prior.plurel import Sizes, sample_database
from relpfn.prior.plurel.examples import database_examples
from relpfn.prior.tabular import Example, sample_example
from relpfn.settings import Settings, read_settings
from relpfn.storage import fingerprint

VALIDATION_STREAM = (0, 999)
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


def make_default_model(recipe_file: Path, runs: Path) -> Path:
    """Train the recipe, and make its last checkpoint the shipped model. No real data has any say in this."""
    recipe = read_settings(Recipe, recipe_file)
    paths = train_recipe(recipe, runs)
    phases = [read_header(path)["record"] | {"validation_loss": validation_loss(load_model(path))} for path in paths]
    save_model(load_model(paths[-1]), DEFAULT_WEIGHTS, {"recipe": asdict(recipe), "phases": phases})
    return DEFAULT_WEIGHTS


@torch.no_grad()
def validation_loss(model: Backbone, batches: int = 24) -> dict[str, float]:
    """Log loss on synthetic tasks from a stream of seeds that no training phase uses."""
    losses = {}
    for name, share in (("single tables", 0.0), ("relational", 1.0)):
        phase = Phase(batches, Optimiser("muon", 0.0), (256, 1024), (7, 20, 48), queries=256, batch=6, relational=share)
        total = 0.0
        for step in range(batches):
            batch = sample_batch(phase, VALIDATION_STREAM, step)
            x, target = torch.tensor(batch.x), torch.tensor(batch.target)
            logits = model(x, target[:, : batch.context])
            total += torch.nn.functional.binary_cross_entropy_with_logits(logits, target[:, batch.context :]).item()
        losses[name] = round(total / batches, 4)
    return losses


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
