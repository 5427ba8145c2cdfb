"""A fitted RelationalClassifier on disk: arrays as safetensors, everything else as JSON in the header."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from relpfn.data.database import Database
from relpfn.estimators.classifier import PFNClassifier
from relpfn.estimators.relational import RelationalClassifier
from relpfn.features.synthesizer import FeatureSynthesizer
from relpfn.storage import atomic

FORMAT_VERSION = 1


def save_relational(model: RelationalClassifier, path: str | Path) -> None:
    header, arrays = model.classifier_.export()
    features, labels = model.synthesizer_.export()
    arrays |= labels
    header |= features | {"format": FORMAT_VERSION}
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

    inner = PFNClassifier.restore(header, arrays)
    settings = {name: value for name, value in header["settings"].items() if name not in ("links", "columns")}
    model = RelationalClassifier(db, **settings, classifier=PFNClassifier(**inner.get_params()))
    model.classifier_, model.classes_ = inner, inner.classes_
    model.synthesizer_ = FeatureSynthesizer.restore(db, header, arrays)
    return model
