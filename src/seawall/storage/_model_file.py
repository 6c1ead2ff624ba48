"""The layout of a model file."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from seawall._core._errors import InputError
from seawall.storage._estimators import pack_estimator, unpack_estimator
from seawall.tables import Encoder

FORMAT = 1


class StoredModel(NamedTuple):
    encoder: Encoder
    estimator: Any
    target: str
    classes: list[Any] | None  # the estimator predicts positions in this list
    summary: dict[str, Any]


def to_bytes(model: StoredModel) -> bytes:
    estimator, arrays = pack_estimator(model.estimator)
    header = {
        "format": FORMAT,
        "target": model.target,
        "classes": model.classes,
        "encoder": model.encoder.to_json(),
        "estimator": estimator,
        "summary": model.summary,
    }
    text = json.dumps(header, allow_nan=False)
    return safetensors.numpy.save(arrays, {"seawall": text, "sha256": _digest(text, arrays)})


def from_file(path: Path) -> StoredModel:
    header, arrays = _open(path)
    try:
        encoder, classes = Encoder.from_json(header["encoder"]), header["classes"]
        estimator = unpack_estimator(header["estimator"], arrays, encoder, None if classes is None else len(classes))
        return StoredModel(encoder, estimator, header["target"], classes, header["summary"])
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(path, f"its contents do not fit together: {error}") from error


def _open(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not path.is_file():
        raise InputError(f"There is no model file at {path}. Give the model.seawall that `seawall fit` wrote.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        header = json.loads(metadata["seawall"])
        newer = header["format"] > FORMAT
    except (safetensors.SafetensorError, KeyError, OSError, TypeError, ValueError) as error:
        raise _damaged(path, "it is cut short, or is not a seawall model") from error
    if newer:
        raise InputError(f"{path} has format {header['format']}, and this seawall reads up to {FORMAT}. Upgrade it.")
    if metadata.get("sha256") != _digest(metadata["seawall"], arrays):
        raise _damaged(path, "it has changed since it was saved")
    return header, arrays


def _digest(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"Cannot load {path}: {cause}. Copy the file again, or fit the model again.")
