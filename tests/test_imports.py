"""A program pays only for what it uses."""

import subprocess
import sys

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
