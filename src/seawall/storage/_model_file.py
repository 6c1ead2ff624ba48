"""The layout of a model file."""

import hashlib
import json
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import safetensors
import safetensors.numpy

from seawall._core import InputError, expect, expect_list
from seawall._core.scores import Objective
from seawall.estimators.deployed import Correction, Errors
from seawall.estimators.kinds import KINDS
from seawall.estimators.scores import Arrays, output_count
from seawall.storage._stages import LAYERS, Frequencies, Predictor, Stage, StoredModel, key_of
from seawall.tables import Encoder, Profile, StoredReadOptions

FORMAT = 2
_STAGES_OF_FORMAT_1 = ["habits", "encoder", "estimator"]

_MALFORMED = (IndexError, KeyError, OverflowError, RecursionError, TypeError, ValueError)


def to_bytes(model: StoredModel) -> bytes:
    """A stage's settings are under its key, which is numbered from the second of a type, and ends its arrays' names."""
    entries: dict[str, Any] = {}
    arrays: Arrays = {}
    for at, stage in enumerate(model.stages):
        earlier = sum(type(each) is type(stage) for each in model.stages[:at])
        key = key_of(stage) + (f".{earlier}" if earlier else "")
        entries[key] = stage.to_json()
        arrays |= {
            name + _suffix(key): np.ascontiguousarray(each) for name, each in getattr(stage, "arrays", {}).items()
        }
    header = {"format": FORMAT, "target": model.target, "classes": model.classes, "stages": list(entries), **entries}
    return sealed(json.dumps(header | {"summary": model.summary}, allow_nan=False, default=str), arrays)


def sealed(text: str, arrays: dict[str, np.ndarray]) -> bytes:
    """The checksum is an array, since safetensors writes two entries of metadata in no fixed order."""
    return safetensors.numpy.save({**arrays, "sha256": _digest(text, arrays)}, {"seawall": text})


def from_file(path: Path) -> StoredModel:
    header, arrays = _open(path)
    try:
        classes, summary = _classes(header["classes"]), expect(header["summary"], dict)
        keys = expect_list(header["stages"], str) if header["format"] > 1 else _STAGES_OF_FORMAT_1
        encoder = Encoder.from_json(header["encoder"])
        stages = [_stage(key, header[key], arrays, encoder, classes) for key in keys]
        model = StoredModel(stages, expect(header["target"], str), classes, summary)
        if summary["model"] != model.every(Predictor)[0].kind.name:
            raise ValueError("the summary is of another kind of model")
        expect(summary["risk"], str)
        return model
    except _MALFORMED as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise _damaged(path, f"its contents do not fit together ({cause[:100]})") from error


def _suffix(key: str) -> str:
    return "" if key == "estimator" else f".{key}"


def _stage(key: str, entry: Any, arrays: Arrays, encoder: Encoder, classes: list[Any] | None) -> Stage:
    name = key.partition(".")[0]
    own = {bare: array for each, array in arrays.items() if each == (bare := each.partition(".")[0]) + _suffix(key)}
    if name in ("habits", "encoder"):
        return encoder if name == "encoder" else StoredReadOptions.from_json(entry)
    if name == "frequencies" and entry is None:
        return Frequencies(None)
    if name in ("estimator", "frequencies"):
        share, bounds = expect(expect(entry, dict).get("share", 1.0), float), expect(entry.get("bounds", {}), dict)
        if not 0 < share <= 1 or any(
            len(expect_list(each, float, distinct=False)) != 2 or each[0] > each[1] for each in bounds.values()
        ):
            raise ValueError("a predictor's share or bounds are out of range")
        predictor = Predictor.of(KINDS[entry["kind"]], own, encoder, classes, share=share, bounds=bounds)
        return predictor if name == "estimator" else Frequencies(predictor)
    if name in ("objective", "profile"):
        return (Objective if name == "objective" else Profile).from_json(entry)
    if name == "errors":
        return Errors.from_stored(entry, own, width=len(encoder.categorical_for_trees))
    if name == "correction":
        return Correction.from_stored(own, encoder, output_count(len(classes or ())))
    return LAYERS[name].from_stored(expect(entry, dict), own, width=encoder.linear_width, classes=len(classes or ()))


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
            arrays = {name: file.get_tensor(name) for name in file.keys() if version <= FORMAT}  # noqa: SIM118
    except (safetensors.SafetensorError, AttributeError, OSError, *_MALFORMED) as error:
        raise _damaged(path, "it is cut short, or is not a seawall model") from error
    if not 1 <= version <= FORMAT:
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
