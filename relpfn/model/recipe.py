"""Train the two shipped networks from their recipe: phases, each continuing from the one before."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from relpfn.features.warp import Warp
from relpfn.model.backbone import Backbone
from relpfn.model.checkpoint import DEFAULT_WEIGHTS, NUMERIC_WEIGHTS, build, load_model, read_header, save_model
from relpfn.model.kernel_net import KernelNet
from relpfn.model.trainer import Batch, Optimiser, train
from relpfn.prior.activity_examples import event_examples
from relpfn.prior.numeric import sample_numeric_example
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
    phases: tuple[Phase, ...]  # of the yes/no network, from random weights
    numeric_phases: tuple[Phase, ...] = ()  # of the numeric network, from the finished yes/no one


def train_recipe(recipe: Recipe, runs: Path) -> list[Path]:
    """Each yes/no phase's checkpoint, training whatever `runs` does not hold yet."""
    model, paths = build("kernel_net", recipe.model, recipe.seed), []
    for index, phase in enumerate(recipe.phases):
        folder = runs / f"phase{index + 1}-{fingerprint(recipe.seed, recipe.model, recipe.phases[: index + 1])}"
        train(model, partial(sample_batch, phase, (recipe.seed, index)), {"last": phase.steps}, phase.optimiser, folder)
        paths.append(folder / "last.safetensors")
        model = load_model(paths[-1])
    return paths


def train_numeric(recipe: Recipe, classifier: Path, runs: Path) -> list[Path]:
    """Each numeric phase's checkpoint, starting from the yes/no network in `classifier`."""
    start = load_model(classifier)
    assert isinstance(start, KernelNet)
    model: Backbone = start.for_numbers()
    paths = []
    for index, phase in enumerate(recipe.numeric_phases):
        key = fingerprint(recipe.seed, recipe.model, recipe.phases, recipe.numeric_phases[: index + 1])
        folder, stream = runs / f"numeric{index + 1}-{key}", (recipe.seed, len(recipe.phases) + index)
        train(model, partial(sample_batch, phase, stream, numeric=True), {"last": phase.steps}, phase.optimiser, folder)
        paths.append(folder / "last.safetensors")
        model = load_model(paths[-1])
    return paths


def make_default_model(recipe_file: Path, runs: Path) -> Path:
    """Train the recipe, and ship the last checkpoint of each network. No real data has any say in this."""
    recipe = read_settings(Recipe, recipe_file)
    ship(recipe, train_recipe(recipe, runs), DEFAULT_WEIGHTS)
    ship(recipe, train_numeric(recipe, DEFAULT_WEIGHTS, runs), NUMERIC_WEIGHTS)
    return DEFAULT_WEIGHTS.parent


def ship(recipe: Recipe, checkpoints: list[Path], path: Path) -> None:
    """Write the last checkpoint to `path`, with the recipe and the record of every phase."""
    phases = [read_header(p)["record"] | {"validation_loss": validation_loss(load_model(p))} for p in checkpoints]
    save_model(load_model(checkpoints[-1]), path, {"recipe": asdict(recipe), "phases": phases})


@torch.no_grad()
def validation_loss(model: Backbone, batches: int = 24) -> dict[str, float]:
    """The model's own loss on synthetic tasks, from a stream of seeds that no training phase uses."""
    losses = {}
    for name, share in (("single tables", 0.0), ("relational", 1.0)):
        phase = Phase(batches, Optimiser("muon", 0.0), (256, 1024), (7, 20, 48), queries=256, batch=6, relational=share)
        total = 0.0
        for step in range(batches):
            batch = sample_batch(phase, VALIDATION_STREAM, step, numeric=model.settings.get("label") == "number")
            x, target = torch.tensor(batch.x), torch.tensor(batch.target)
            total += model.loss(model(x, target[:, : batch.context]), target[:, batch.context :]).item()
        losses[name] = round(total / batches, 4)
    return losses


def sample_batch(phase: Phase, stream: tuple[int, int], step: int, numeric: bool = False) -> Batch:
    rng = np.random.default_rng([*stream, step])
    relational = rng.random() < phase.relational
    context, width = int(rng.choice(phase.contexts)), int(rng.choice(phase.widths))
    cost = (context + phase.queries) * (width + 12 + context / 32) / 20_000
    size = max(2, round(phase.batch / cost**0.5))
    if not relational:
        sample = sample_numeric_example if numeric else sample_example
        examples = [sample(rng, context, phase.queries, width) for _ in range(size)]
    elif not numeric and rng.random() < PLUREL_SHARE:
        examples = list(islice(_plurel_examples(rng, context + phase.queries, width), size))
    else:
        examples = list(islice(event_examples(rng, context, phase.queries, width, numeric), size))
    targets = [_warped(e.target, context) if numeric else e.target for e in examples]
    return Batch(np.stack([e.x for e in examples]), np.stack(targets), context)


def _warped(y: np.ndarray, context: int) -> np.ndarray:
    return Warp.fit(y[:context]).apply(y).clip(-8, 8).astype(np.float32)


def _plurel_examples(rng: np.random.Generator, rows: int, width: int) -> Iterator[Example]:
    sizes = Sizes(tables=(3, 4), columns=(4, 10), entity_rows=(100, 600), activity_rows=(rows, rows + 300))
    while True:
        yield from islice(database_examples(rng, sample_database(rng, sizes), rows, width), 3)
