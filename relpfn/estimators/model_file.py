"""A fitted RelationalClassifier on disk: arrays as safetensors, everything else as JSON in the header."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from relpfn.data.database import Database
from relpfn.estimators.classifier import PFNClassifier
from relpfn.estimators.contexts import Context
from relpfn.estimators.relational import RelationalClassifier
from relpfn.features.encoding import Encoding
from relpfn.features.synthesizer import FeatureSynthesizer
from relpfn.model.checkpoint import build, describe
from relpfn.storage import atomic

FORMAT_VERSION = 1


def save_relational(model: RelationalClassifier, path: str | Path) -> None:
    inner = model.classifier_
    arrays = {f"weights/{name}": tensor.cpu().numpy() for name, tensor in inner.model_.state_dict().items()}
    for index, context in enumerate(inner.contexts_):
        arrays |= {
            f"context{index}/{part}": np.ascontiguousarray(getattr(context, part)) for part in ("columns", "x", "y")
        }
    features, labels = model.synthesizer_.export()
    arrays |= labels
    header = features | {
        "format": FORMAT_VERSION,
        "classes": model.classes_.tolist(),
        "classifier": {
            name: value for name, value in inner.get_params().items() if name not in ("checkpoint", "device")
        },
        "model": describe(inner.model_),
        "features": list(inner.feature_names_in_),
        "encodings": {position: asdict(encoding) for position, encoding in inner.encodings_.items()},
        "contexts": [[context.label, context.offset] for context in inner.contexts_],
    }
    with atomic(path) as temporary:
        save_file(arrays, temporary, {"relpfn.fitted": json.dumps(header, default=int)})


def load_relational(path: str | Path, db: Database) -> RelationalClassifier:
    try:
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})["relpfn.fitted"])
    except (SafetensorError, KeyError):
        raise ValueError(f"{path} was not written by RelationalClassifier.save.") from None
    if header["format"] > FORMAT_VERSION:
        raise ValueError(f"{path} has format {header['format']}; upgrade relpfn to read it.")
    arrays = load_file(path)

    inner = PFNClassifier(**header["classifier"])
    inner.model_ = build(**header["model"])
    inner.model_.load_state_dict({name: torch.tensor(arrays[f"weights/{name}"]) for name in inner.model_.state_dict()})
    inner.classes_ = np.array(header["classes"])
    inner.feature_names_in_, inner.n_features_in_ = np.array(header["features"], object), len(header["features"])
    inner.encodings_ = {int(position): Encoding(**fields) for position, fields in header["encodings"].items()}
    inner.contexts_ = [
        Context(
            label, arrays[f"context{index}/columns"], arrays[f"context{index}/x"], arrays[f"context{index}/y"], offset
        )
        for index, (label, offset) in enumerate(header["contexts"])
    ]
    inner.read_contexts()

    settings = {name: value for name, value in header["settings"].items() if name not in ("links", "columns")}
    model = RelationalClassifier(db, **settings, classifier=PFNClassifier(inner.model_, **header["classifier"]))
    model.classifier_, model.classes_ = inner, inner.classes_
    model.synthesizer_ = FeatureSynthesizer.restore(db, header, arrays)
    return model
