"""Weights on disk: safetensors, with the backbone's settings, a format version and a checksum in the header."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from relpfn.data.table import DataError
from relpfn.model.backbone import Backbone
from relpfn.model.kernel_net import KernelNet
from relpfn.model.transformer import CellTransformer
from relpfn.storage import atomic

FORMAT_VERSION = 2
DEFAULT_WEIGHTS = Path(__file__).with_name("default.safetensors")
NUMERIC_WEIGHTS = Path(__file__).with_name("numeric.safetensors")
SHIPPED = {"yes_no": DEFAULT_WEIGHTS, "number": NUMERIC_WEIGHTS}
BACKBONES: dict[str, type[Backbone]] = {"kernel_net": KernelNet, "transformer": CellTransformer}

RDBPFN_NAMES = {
    "module.": "",
    "feature_encoder.linear_layer": "value_in",
    "target_encoder.linear_layer": "label_in",
    "transformer_blocks": "layers",
    "self_attention_between_features": "attention_between_columns",
    "self_attention_between_datapoints": "attention_between_rows",
    "in_proj_": "inputs.",
    "out_proj": "out",
    "decoder.linear1": "head.0",
    "decoder.linear2": "head.2",
    "linear1": "up",
    "linear2": "down",
}


def build(backbone: str, settings: dict[str, Any], seed: int = 0) -> Backbone:
    """A backbone with seeded random weights. The caller's random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return BACKBONES[backbone](**settings)


def describe(model: Backbone) -> dict[str, Any]:
    """The arguments of `build` that make this backbone."""
    name = next(name for name, kind in BACKBONES.items() if isinstance(model, kind))
    return {"backbone": name, "settings": model.settings}


def save_model(model: Backbone, path: str | Path, record: dict[str, Any] | None = None) -> None:
    header = {"format": FORMAT_VERSION, "model": describe(model), "record": record or {}}
    weights = {name: tensor.cpu() for name, tensor in model.state_dict().items()}
    text = json.dumps(header)
    with atomic(path) as temporary:
        save_file(weights, temporary, {"relpfn": json.dumps(header | {"checksum": _checksum(text, weights)})})


def read_header(path: str | Path = DEFAULT_WEIGHTS) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            header: dict[str, Any] = json.loads((file.metadata() or {})["relpfn"])
        is_newer = header["format"] > FORMAT_VERSION
    except (SafetensorError, KeyError, TypeError, ValueError):
        message = f"{path} is damaged, or is not a relpfn checkpoint. RDB-PFN's own files open with load_rdbpfn."
        raise DataError(message) from None
    if is_newer:
        raise DataError(f"{path} has format {header['format']}; upgrade relpfn to read it.")
    return header


def load_model(path: str | Path = DEFAULT_WEIGHTS, **settings: Any) -> Backbone:
    """A checkpoint of either backbone, on the CPU and ready to predict. `settings` overrule the stored ones."""
    header, weights = read_header(path), load_file(path)
    checksum = header.pop("checksum", None)
    is_unchecked = header["format"] == 1 and checksum is None  # that format had none
    if not is_unchecked and checksum != _checksum(json.dumps(header), weights):
        raise DataError(f"{path} is damaged: its checksum does not match its contents.")
    try:
        model = build(header["model"]["backbone"], header["model"]["settings"] | settings)
        model.load_state_dict(weights)
    except (KeyError, TypeError, RuntimeError) as error:
        raise DataError(f"{path} is damaged: its weights do not make the network that it describes.") from error
    return model.eval()


def load_rdbpfn(path: str | Path) -> Backbone:
    """RDB-PFN's released `.pt` file. PyTorch reads its tensors only, and runs no code from it."""
    stored = torch.load(path, map_location="cpu", weights_only=True)
    weights = {}
    for name, tensor in stored.get("model_state_dict", stored).items():
        for theirs, ours in RDBPFN_NAMES.items():
            name = name.replace(theirs, ours)
        weights[name] = tensor
    model = build("transformer", {})
    model.load_state_dict(weights)
    return model.eval()


def _checksum(header: str, weights: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, tensor in sorted(weights.items()):
        digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
