import json
from pathlib import Path

import pytest
import safetensors

from seawall.storage._model_file import sealed

KINDS = ["linear_classification", "linear_regression", "trees_classification", "trees_regression"]


@pytest.fixture
def folder():
    return Path(__file__).parent / "format_1"


@pytest.fixture(params=KINDS)
def saved(request, folder):
    return folder / f"{request.param}.seawall"


@pytest.fixture
def altered(tmp_path):
    """A copy of a model file, changed by ``change(header, arrays)`` and given a checksum that is right."""

    def alter(path, change):
        with safetensors.safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()["seawall"])
            arrays = {name: file.get_tensor(name) for name in sorted(file.keys()) if name != "sha256"}
        change(header, arrays)
        (tmp_path / "altered").write_bytes(sealed(json.dumps(header), arrays))
        return tmp_path / "altered"

    return alter
