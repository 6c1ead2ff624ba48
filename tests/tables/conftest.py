import pytest

from seawall._core import Option
from seawall.tables import ReadOptions, read_table
from tests.support.tables import save


@pytest.fixture(autouse=True)
def _options_as_flags(monkeypatch):
    """These tests read messages as the commands show them."""
    monkeypatch.setattr(Option, "as_keyword", Option.as_flag)


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file."""
    return lambda content, **overrides: read_table(save(tmp_path, content), ReadOptions.of(**overrides))


@pytest.fixture
def column(read):
    """Read cells as the column `v` of a file, beside a column of row numbers."""

    def read_column(values, delimiter=",", **overrides):
        rows = "".join(f'{row}{delimiter}"{value}"\n' for row, value in enumerate(values))
        return read(f"row{delimiter}v\n{rows}", **overrides).frame["v"].to_list()

    return read_column
