import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.stats import norm
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from torch import nn

from relpfn import DataError, load_model, load_rdbpfn
from relpfn.model import heads, mixers
from relpfn.model.attention import attend
from relpfn.model.cells import describe_context, describe_queries
from relpfn.model.checkpoint import SHIPPED, build, save_model


def task(rows=90, context=60, columns=5):
    rng = np.random.default_rng(0)
    x = np.where(rng.random((2, rows, columns)) < 0.1, np.nan, rng.normal(size=(2, rows, columns)).round(1))
    return torch.tensor(x, dtype=torch.float32), torch.tensor(rng.random((2, context)) < 0.4, dtype=torch.float32)


@pytest.fixture(params=["transformer", *SHIPPED])
def model(request):
    return (
        load_model(SHIPPED[request.param]) if request.param in SHIPPED else build("transformer", {"layers": 2}).eval()
    )


def test_sizes():
    assert sum(p.numel() for p in build("transformer", {}).parameters()) == 692_738
    assert sum(path.stat().st_size for path in SHIPPED.values()) < 5_000_000


@torch.no_grad()
def test_order_of_rows_and_columns_does_not_matter_and_queries_do_not_meet(model):
    x, y = task()
    expected, rows = model(x, y), torch.randperm(60, generator=torch.Generator().manual_seed(0))
    memory = model.encode(x[:, rows].flip(2), y[:, rows])
    torch.testing.assert_close(model.decode(memory, x[:, 60:65].flip(2)), expected[:, :5], atol=2e-3, rtol=0)


@torch.no_grad()
def test_attention_in_pieces_equals_attention_at_once(monkeypatch):
    model, (x, y) = load_model(), task(300, 200)
    whole = model(x, y)
    monkeypatch.setattr(mixers, "MAX_LOGITS", 1)
    torch.testing.assert_close(model(x, y), whole, atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_transformer_agrees_with_itself_in_bfloat16():
    model, (x, y) = build("transformer", {"layers": 2}), task()
    with torch.autocast("cpu", torch.bfloat16):
        half = model(x, y)
    torch.testing.assert_close(half, model(x, y), atol=0.02, rtol=0)


@pytest.mark.parametrize("shift", [0, 200, -200])
@torch.no_grad()
def test_attention_to_many_keys_is_the_softmax_even_where_an_exponential_would_overflow_or_vanish(shift):
    generator = torch.Generator().manual_seed(0)
    queries, keys, values = (torch.randn(1, 2, 2, n, 24, generator=generator).bfloat16() / 2 for n in (9, 300, 300))
    keys[..., 0] = 1
    usual = attend(queries, keys, values)
    queries[..., 0, :] = 0
    queries[..., 0, 0] = shift  # every logit of the first query
    found = attend(queries, keys, values)
    exact = (queries.double() @ keys.double().mT).softmax(-1) @ values.double()
    torch.testing.assert_close(found.double(), exact, atol=0.01, rtol=0)
    assert torch.equal(found[..., 1:, :], usual[..., 1:, :])


def test_a_context_cell_sees_the_labels_of_its_ties_but_not_its_own():
    x, y = torch.tensor([[[1.0], [1.0], [2.0], [torch.nan]]]), torch.tensor([[1.0, 0.0, 1.0, 0.0]])
    cells, columns = describe_context(x, y)
    np.testing.assert_allclose(cells[0, 0, 4], [-3 / 9, 3 / 9, 0, 0], atol=1e-3)
    np.testing.assert_allclose(describe_queries(x, columns)[0, 0, 4], [0, 0, 3 / 9, -3 / 9], atol=1e-3)


def test_the_shortcut_gradient_of_the_inverse_equals_autograd():
    base = torch.randn(1, 4, 6, generator=torch.Generator().manual_seed(0), requires_grad=True)
    matrix = base @ base.mT + torch.eye(4)
    root = mixers._InverseRoot.apply(matrix)
    ours, theirs = (
        torch.autograd.grad(m.sin().sum(), base, retain_graph=True) for m in (root.mT @ root, matrix.inverse())
    )
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)


@torch.no_grad()
def test_rdbpfn_checkpoints_give_what_torch_layers_of_those_names_give(tmp_path):
    torch.manual_seed(0)
    features, rows = "self_attention_between_features", "self_attention_between_datapoints"

    def block():
        attention = {name: nn.MultiheadAttention(96, 4, batch_first=True) for name in (features, rows)}
        norms = {f"norm{index}": nn.LayerNorm(96) for index in (1, 2, 3)}
        return nn.ModuleDict(attention | norms | {"linear1": nn.Linear(96, 192), "linear2": nn.Linear(192, 96)})

    net = nn.ModuleDict(
        {f"{name}_encoder": nn.ModuleDict({"linear_layer": nn.Linear(1, 96)}) for name in ("feature", "target")}
    )
    net["transformer_blocks"] = nn.ModuleList(block() for _ in range(6))
    net["decoder"] = nn.ModuleDict({"linear1": nn.Linear(96, 192), "linear2": nn.Linear(192, 2)})
    torch.save({"model_state_dict": {f"module.{k}": v for k, v in net.state_dict().items()}}, tmp_path / "released.pt")

    x, y = torch.randn(20, 3), (torch.rand(12) < 0.5).float()
    z = (x - x[:12].mean(0)) / x[:12].std(0, correction=0)
    label = torch.cat([y, y.mean().expand(8)])[:, None, None]
    h = torch.cat([net.feature_encoder.linear_layer(z[..., None]), net.target_encoder.linear_layer(label)], 1)
    for b in net.transformer_blocks:
        h = b.norm1(h + b[features](h, h, h)[0]).transpose(0, 1)
        h = b.norm2(h + b[rows](h, h[:, :12], h[:, :12])[0]).transpose(0, 1)
        h = b.norm3(h + b.linear2(nn.functional.gelu(b.linear1(h))))
    out = net.decoder.linear2(nn.functional.gelu(net.decoder.linear1(h[12:, -1])))
    torch.testing.assert_close(load_rdbpfn(tmp_path / "released.pt")(x[None], y[None])[0], out[:, 1] - out[:, 0])


def test_checkpoints_round_trip_and_newer_formats_are_refused(model, tmp_path):
    path = tmp_path / "w.safetensors"
    save_model(model, path)
    torch.testing.assert_close(load_model(path)(*task()), model(*task()))
    save_file({}, path, {"relpfn": json.dumps({"format": 99})})
    with pytest.raises(ValueError, match="upgrade relpfn"):
        load_model(path)


@pytest.mark.parametrize("damage", ["a weight", "a setting", "cut short"])
def test_a_damaged_checkpoint_is_refused_by_name(tmp_path, damage):
    path = tmp_path / "mine.safetensors"
    save_model(load_model(), path)
    whole = path.read_bytes()
    changed = {
        "a weight": whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:],
        "a setting": whole.replace(b": 128", b": 120", 1),
        "cut short": whole[:-100],
    }
    path.write_bytes(changed[damage])
    with pytest.raises(DataError, match="mine.safetensors is damaged"):
        load_model(path)


def test_the_linear_guess_equals_a_ridge_regression_refitted_without_each_row(monkeypatch):
    monkeypatch.setattr(heads, "PENALTIES", (0.05, 1000.0))
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(30, 4))
    y = terms @ rng.normal(size=4) + rng.normal(size=30) / 3
    answers, coefficients = heads._ridge(torch.tensor(terms.T)[None], torch.tensor(y)[None])
    ridge = Ridge(alpha=0.05 * 30, fit_intercept=False)
    np.testing.assert_allclose(answers[0], cross_val_predict(ridge, terms, y, cv=30), atol=1e-9)
    np.testing.assert_allclose(coefficients[0], ridge.fit(terms, y).coef_, atol=1e-9)


def test_the_numeric_loss_is_least_at_the_true_quantiles():
    target = torch.tensor(norm.ppf((np.arange(2000) + 0.5) / 2000))[None]
    true = torch.tensor(norm.ppf(heads.LEVELS)).expand(1, 2000, -1)
    best, *others = (heads.Number().loss(answer, target) for answer in (true, true + 0.1, true * 0.9, true * 1.1))
    assert best < min(others)
