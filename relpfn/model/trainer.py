"""One training loop for both backbones.

A batch is a function of the step alone, so a run that is killed and resumed ends with the same weights.
"""

import json
import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from schedulefree import AdamWScheduleFree

from relpfn.model.backbone import Backbone, choose_device, fast_arithmetic
from relpfn.model.checkpoint import save_model
from relpfn.model.muon import Muon
from relpfn.progress import progress
from relpfn.settings import Settings
from relpfn.storage import atomic

SAVE_EVERY = 30.0  # seconds


class Batch(NamedTuple):
    x: np.ndarray  # (batch, rows, columns)
    target: np.ndarray  # (batch, rows): labels; a query's may be a probability
    context: int


@dataclass(frozen=True)
class Optimiser(Settings):
    name: Literal["schedule_free", "muon"]
    rate: float
    warmup: int = 0  # steps
    anneal: float = 0.0  # the last share of steps, over which the rate falls to zero

    def rate_at(self, step: int, steps: int) -> float:
        rising = (step + 1) / self.warmup if self.warmup else 1.0
        falling = (1 - step / steps) / self.anneal if self.anneal else 1.0
        return self.rate * min(1.0, rising, falling)

    def build(self, model: Backbone) -> Any:
        if self.name == "muon":
            return Muon(model.parameters(), self.rate)
        optimiser = AdamWScheduleFree(model.parameters(), self.rate, weight_decay=0.0)
        optimiser.train()
        return optimiser


def train(
    model: Backbone,
    batch_at: Callable[[int], Batch],
    checkpoints: Mapping[str, int],
    settings: Optimiser,
    folder: Path,
    device: str | None = None,
    title: str = "",
) -> None:
    """Write `folder/<name>.safetensors` after each checkpoint's number of steps, resuming if need be."""
    if all((folder / f"{name}.safetensors").exists() for name in checkpoints):
        return
    model.to(choose_device(device)).train()
    optimiser = settings.build(model)
    state_file, steps = folder / "resume.safetensors", max(checkpoints.values())
    log: dict[str, Any] = (
        _restore(state_file, model, optimiser) if state_file.exists() else {"losses": [], "seconds": 0.0}
    )
    done, saved = len(log["losses"]), time.monotonic()
    for step in progress(range(done, steps), title or folder.name, steps, done):
        started = time.monotonic()
        for group in optimiser.param_groups:
            group["lr"] = settings.rate_at(step, steps)
        log["losses"].append(round(train_step(model, optimiser, batch_at(step)), 4))
        log["seconds"] += time.monotonic() - started
        for name in [name for name, due in checkpoints.items() if due == step + 1]:
            _checkpoint(model, optimiser, folder / f"{name}.safetensors", log)
        if time.monotonic() - saved > SAVE_EVERY:
            _save(state_file, model, optimiser, log)
            saved = time.monotonic()
    state_file.unlink(missing_ok=True)


def train_step(model: Backbone, optimiser: Any, batch: Batch) -> float:
    device = next(model.parameters()).device
    x, target = (torch.as_tensor(array, dtype=torch.float32, device=device) for array in (batch.x, batch.target))
    size, loss = model.examples_at_once(x), x.new_zeros(())
    for examples, labels in zip(x.split(size), target.split(size), strict=True):
        with fast_arithmetic(device):
            output = model(examples, labels[:, : batch.context])
        share = model.loss(output, labels[:, batch.context :]) * (len(examples) / len(x))
        share.backward()
        loss += share.detach()
    if torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True).isfinite():
        with fast_arithmetic(device):
            optimiser.step()
    optimiser.zero_grad()
    return loss.item()


def _checkpoint(model: Backbone, optimiser: Any, path: Path, log: dict[str, Any]) -> None:
    averaging = isinstance(optimiser, AdamWScheduleFree)  # it trains at one point and predicts from another
    training_point = deepcopy(model.state_dict())
    if averaging:
        optimiser.eval()
    losses = np.array_split(log["losses"], min(100, len(log["losses"])))
    record = {"steps": len(log["losses"]), "seconds": round(log["seconds"], 1)}
    save_model(model, path, record | {"loss": [round(float(np.nanmean(part)), 4) for part in losses]})
    if averaging:
        optimiser.train()
        model.load_state_dict(training_point)  # the way there and back rounds, and a checkpoint must not alter the run


def _save(path: Path, model: Backbone, optimiser: Any, log: dict[str, Any]) -> None:
    state = optimiser.state_dict()
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    tensors |= {f"{index}/{name}": tensor for index, held in state["state"].items() for name, tensor in held.items()}
    with atomic(path) as temporary:
        save_file(tensors, temporary, {"log": json.dumps(log), "groups": json.dumps(state["param_groups"])})


def _restore(path: Path, model: Backbone, optimiser: Any) -> dict[str, Any]:
    held: dict[str, dict[str, torch.Tensor]] = {}
    for key, tensor in load_file(path).items():
        owner, name = key.split("/")
        held.setdefault(owner, {})[name] = tensor
    with safe_open(path, "pt") as file:
        header = file.metadata()
    model.load_state_dict(held.pop("model"))
    state = {int(index): tensors for index, tensors in held.items()}
    optimiser.load_state_dict({"state": state, "param_groups": json.loads(header["groups"])})
    log: dict[str, Any] = json.loads(header["log"])
    return log
