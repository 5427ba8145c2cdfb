from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from pydantic import TypeAdapter

from relpfn.model import trainer, transformer
from relpfn.model.checkpoint import NUMERIC_WEIGHTS, build, load_model, read_header
from relpfn.model.heads import LEVELS
from relpfn.model.muon import orthogonalise
from relpfn.model.recipe import Phase, Recipe, sample_batch, train_numeric, train_recipe
from relpfn.model.trainer import Optimiser, train
from relpfn.settings import read_settings

SMALL = {"cell_width": 12, "row_width": 16, "heads": 1, "anchors": 16, "mixers": ["ridge", "attention"]}
CASES = [
    ("kernel_net", SMALL, Optimiser("muon", 0.01, warmup=2, anneal=0.5)),
    ("transformer", {"width": 8, "heads": 1, "hidden": 8, "layers": 2}, Optimiser("schedule_free", 0.01)),
]
batch_at = partial(sample_batch, Phase(1, CASES[0][2], (32,), (4,), queries=16, batch=1), (0, 0))


@pytest.mark.parametrize("backbone, settings, optimiser", CASES)
def test_a_killed_run_resumes_to_the_same_weights(tmp_path, monkeypatch, backbone, settings, optimiser):
    monkeypatch.setattr(trainer, "SAVE_EVERY", 0)
    checkpoints, steps = {"early": 2, "last": 7}, []

    def dying(step):
        steps.append(step)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return batch_at(step)

    train(build(backbone, settings), batch_at, checkpoints, optimiser, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(build(backbone, settings), dying, checkpoints, optimiser, tmp_path / "killed")
    train(build(backbone, settings, seed=1), dying, checkpoints, optimiser, tmp_path / "killed")
    assert steps == [0, 1, 2, 3, 4, 4, 5, 6]
    whole, killed = (load_model(tmp_path / name / "last.safetensors").state_dict() for name in ("whole", "killed"))
    torch.testing.assert_close(killed, whole, atol=0, rtol=0)


def test_training_lowers_the_loss(tmp_path):
    train(build("kernel_net", SMALL), lambda step: batch_at(0), {"last": 30}, CASES[0][2], tmp_path)
    loss = read_header(tmp_path / "last.safetensors")["record"]["loss"]
    assert loss[-1] < loss[0] - 0.1


def test_orthogonalising_evens_out_the_singular_values():
    matrices = torch.randn(2, 24, 10, generator=torch.Generator().manual_seed(0)) * torch.logspace(-1, 0, 10)
    assert (torch.linalg.svdvals(orthogonalise(matrices)) - 1).abs().max() < 0.35


def test_relational_batches_are_seeded_and_hold_both_classes():
    phase = Phase(1, CASES[0][2], (64,), (10,), queries=32, batch=1, relational=1.0)
    for step in range(3):
        first, again = sample_batch(phase, (0, 0), step), sample_batch(phase, (0, 0), step)
        np.testing.assert_array_equal(first.x, again.x)
        assert first.x.shape[1:] == (96, 10) and (first.target.std(1) > 0).all()


def test_the_shipped_weights_come_from_the_recipe(root):
    recipe = read_settings(Recipe, root / "params" / "model.yaml")
    yes_no = TypeAdapter(Recipe).validate_python(read_header()["record"]["recipe"])
    assert replace(yes_no, numeric_phases=recipe.numeric_phases) == recipe
    assert TypeAdapter(Recipe).validate_python(read_header(NUMERIC_WEIGHTS)["record"]["recipe"]) == recipe


@pytest.mark.parametrize("relational", [0.0, 1.0])
def test_numeric_batches_are_on_the_scale_of_their_context(relational):
    phase = Phase(1, CASES[0][2], (64,), (10,), queries=32, batch=1, relational=relational)
    target = np.concatenate([sample_batch(phase, (0, 0), step, numeric=True).target for step in range(3)])
    np.testing.assert_allclose(target[:, :64].mean(1), 0, atol=1e-5)
    np.testing.assert_allclose(target[:, :64].std(1), 1, atol=0.02)
    assert max(len(np.unique(labels)) for labels in target) > 2


def test_a_recipe_makes_both_networks(tmp_path):
    phase = Phase(2, CASES[0][2], (32,), (4,), queries=16, batch=1)
    recipe = Recipe(0, SMALL, (phase,), numeric_phases=(phase,))
    (classifier,) = train_recipe(recipe, tmp_path)
    (numeric,) = train_numeric(recipe, classifier, tmp_path)
    x, y = torch.randn(1, 12, 3), torch.arange(8.0)[None] % 2
    assert load_model(classifier)(x, y).shape == (1, 4)
    assert load_model(numeric)(x, y).shape == (1, 4, len(LEVELS))


def test_a_batch_in_uneven_pieces_has_the_gradient_of_the_whole(monkeypatch):
    monkeypatch.setattr(trainer, "fast_arithmetic", lambda device: torch.autocast("cpu", enabled=False))
    monkeypatch.setattr(transformer, "CACHED_VALUES", 2 * 16 * 3 * 8)
    x = torch.randn(5, 16, 3, generator=torch.Generator().manual_seed(0))
    target = (x[..., 0] > 0).float()
    model, whole = (build("transformer", CASES[1][1], 0) for _ in range(2))
    assert model.examples_at_once(x) == 2
    expected = whole.loss(whole(x, target[:, :8]), target[:, 8:])
    expected.backward()
    torch.nn.utils.clip_grad_norm_(whole.parameters(), 1.0)
    loss = trainer.train_step(model, torch.optim.SGD(model.parameters(), 1.0), trainer.Batch(x, target, 8))
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    for after, before in zip(model.parameters(), whole.parameters(), strict=True):
        torch.testing.assert_close(after, before - before.grad)
