"""The layout of a model file."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import safetensors
import safetensors.numpy

from seawall._core import InputError, expect, expect_list
from seawall.storage._estimators import pack_estimator, unpack_estimator
from seawall.tables import Encoder, ReadingDefaults

FORMAT = 1

_MALFORMED = (IndexError, KeyError, OverflowError, RecursionError, TypeError, ValueError)


class StoredModel(NamedTuple):
    encoder: Encoder
    estimator: Any
    target: str
    classes: list[Any] | None  # the estimator predicts positions in this list
    summary: dict[str, Any]
    defaults: ReadingDefaults = ReadingDefaults()  # of the training table


def to_bytes(model: StoredModel) -> bytes:
    estimator, arrays = pack_estimator(model.estimator)
    header = {
        "format": FORMAT,
        "target": model.target,
        "classes": model.classes,
        "encoder": model.encoder.to_json(),
        "habits": model.defaults.to_json(),
        "estimator": estimator,
        "summary": model.summary,
    }
    return sealed(json.dumps(header, allow_nan=False, default=str), arrays)


def sealed(text: str, arrays: dict[str, np.ndarray]) -> bytes:
    """The checksum is an array, since safetensors writes two entries of metadata in no fixed order."""
    return safetensors.numpy.save({**arrays, "sha256": _digest(text, arrays)}, {"seawall": text})


def from_file(path: Path) -> StoredModel:
    header, arrays = _open(path)
    try:
        encoder, classes, summary = Encoder.from_json(header["encoder"]), _classes(header["classes"]), header["summary"]
        entry = expect(header["estimator"], dict)
        if expect(summary, dict)["model"] != entry["kind"]:
            raise ValueError("the summary is of another kind of model")
        expect(summary["risk"], str)
        estimator = unpack_estimator(entry, arrays, encoder, None if classes is None else len(classes))
        defaults = ReadingDefaults.from_json(header["habits"])
        return StoredModel(encoder, estimator, expect(header["target"], str), classes, summary, defaults)
    except _MALFORMED as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise _damaged(path, f"its contents do not fit together ({cause[:100]})") from error


def _classes(entry: Any) -> list[Any] | None:
    if entry is not None and (len(expect_list(entry, str, int, float)) < 2 or len(set(map(type, entry))) > 1):
        raise ValueError("the classes must be two or more labels of one type")
    return None if entry is None else list(entry)


def _open(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        if not path.is_file():
            raise InputError(f"There is no model file at {path}. Give the model.seawall that `seawall fit` wrote.")
        path.open("rb").close()  # safetensors reports a file that may not be read as absent
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            text = (file.metadata() or {})["seawall"]
            header = json.loads(text, parse_constant=_refuse_constant)
            version = expect(header["format"], int)
            arrays = {name: file.get_tensor(name) for name in file.keys() if version == FORMAT}  # noqa: SIM118
    except (safetensors.SafetensorError, AttributeError, OSError, *_MALFORMED) as error:
        raise _damaged(path, "it is cut short, or is not a seawall model") from error
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this seawall reads up to format {FORMAT}. Upgrade seawall to open it."
        )
    checksum = arrays.pop("sha256", None)
    if checksum is None or not np.array_equal(checksum, _digest(text, arrays)):
        raise _damaged(path, "it has changed since it was saved")
    return header, arrays


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _digest(text: str, arrays: dict[str, np.ndarray]) -> np.ndarray:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode() + array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"Cannot load {path}: {cause}. Copy the file again, or fit the model again.")
