from pathlib import Path

import pytest

from tests.support.damage import altered_copy

KINDS = ["linear_classification", "linear_regression", "trees_classification", "trees_regression"]


@pytest.fixture
def folder():
    return Path(__file__).parent / "format_1"


@pytest.fixture(params=KINDS)
def saved(request, folder):
    return folder / f"{request.param}.seawall"


@pytest.fixture
def altered(tmp_path):
    return lambda path, change: altered_copy(path, change, tmp_path)
