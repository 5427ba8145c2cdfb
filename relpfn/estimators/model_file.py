"""A fitted RelationalClassifier on disk: arrays as safetensors, everything else as JSON in the header."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from relpfn.data.database import Database
from relpfn.encoding import Encoding
from relpfn.estimators.classifier import PFNClassifier
from relpfn.estimators.contexts import Context
from relpfn.estimators.relational import RelationalClassifier
from relpfn.features.plan import Plan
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
    if model.labels_ is not None:
        labels = json.dumps({column: values.tolist() for column, values in model.labels_.items()})
        arrays["labels"] = np.frombuffer(labels.encode(), np.uint8)  # a header may not exceed 100 MB
    settings = {name: value for name, value in model.get_params(deep=False).items() if name not in ("db", "classifier")}
    header = {
        "format": FORMAT_VERSION,
        "settings": settings | {"horizon": None if model.horizon is None else str(model.horizon)},
        "schema": model.schema_,
        "plan": asdict(model.plan_),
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

    model = RelationalClassifier(
        db, **header["settings"], classifier=PFNClassifier(inner.model_, **header["classifier"])
    )
    model.classifier_, model.classes_ = inner, inner.classes_
    model.schema_, model.plan_ = header["schema"], TypeAdapter(Plan).validate_python(header["plan"])
    model.labels_ = pd.DataFrame(json.loads(arrays["labels"].tobytes())) if "labels" in arrays else None
    return model
