"""Weights on disk: safetensors, with the backbone's settings and a format version in the header."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from relpfn.model.backbone import Backbone
from relpfn.model.kernel_net import KernelNet
from relpfn.model.transformer import CellTransformer
from relpfn.storage import atomic

FORMAT_VERSION = 1
DEFAULT_WEIGHTS = Path(__file__).with_name("default.safetensors")
NUMERIC_WEIGHTS = Path(__file__).with_name("numeric.safetensors")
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
    with atomic(path) as temporary:
        save_file({k: v.cpu() for k, v in model.state_dict().items()}, temporary, {"relpfn": json.dumps(header)})


def read_header(path: str | Path = DEFAULT_WEIGHTS) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            header: dict[str, Any] = json.loads((file.metadata() or {})["relpfn"])
    except (SafetensorError, KeyError):
        raise ValueError(f"{path} is not a relpfn checkpoint. RDB-PFN's own files open with load_rdbpfn.") from None
    if header["format"] > FORMAT_VERSION:
        raise ValueError(f"{path} has format {header['format']}; upgrade relpfn to read it.")
    return header


def load_model(path: str | Path = DEFAULT_WEIGHTS) -> Backbone:
    """A checkpoint of either backbone, on the CPU and ready to predict."""
    model = build(**read_header(path)["model"])
    model.load_state_dict(load_file(path))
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
