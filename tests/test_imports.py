"""A program pays only for what it uses."""

import subprocess
import sys
from pathlib import Path

import pytest

import seawall as sw


def test_a_training_script_loads_no_table_or_plot_library():
    script = "import sys, seawall as sw; sw.CVaR, sw.OnlineRisk, sw.optim.DROSD; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "torch" in loaded
    assert not loaded & {"sklearn", "scipy", "polars", "matplotlib", "lightgbm", "typer"}


def test_every_public_name_resolves():
    assert all(getattr(sw, name) is not None for name in sw.__all__)
    assert not hasattr(sw, "Cvar")


@pytest.mark.parametrize("kind", ["linear_classification", "trees_regression"])
def test_predicting_needs_no_torch(kind):
    folder = Path(__file__).parent / "tabular" / "model" / "format_1"
    script = (
        "import sys, seawall as sw, seawall.cli; sw.load(sys.argv[1]).predict(sys.argv[2])\n"
        "try: seawall.cli.main(['predict', *sys.argv[1:]])\n"
        "finally: print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, folder / f"{kind}.seawall", folder / "new_rows.csv"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert (lines[0].split(",")[0], lines[-1]) == ("prediction", "False")
