"""A forked worker predicts, or says why it cannot. It never hangs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import os, signal, sys
import seawall as sw

model, path = sw.load(sys.argv[1]), sys.argv[2]
row = {"skill": 0.5, "job": 1.0, "sex": "F", "race": "A", "age": 40, "wage": 20.0}

def in_a_child(table):
    if not os.fork():
        signal.alarm(30)
        try:
            print(model.predict_proba(table)[0, 1], flush=True)
        except sw.InputError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()

in_a_child(path)
print(model.predict_proba(path)[0, 1], model.predict_proba(row)[0, 1], sep="\\n", flush=True)
in_a_child(row)
in_a_child(path)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked by default only there")
def test_forked_workers():
    folder = Path(__file__).parent / "model" / "format_2"
    command = [sys.executable, "-W", "ignore", "-c", SCRIPT, folder / "whole_classes.seawall", folder / "new_rows.csv"]
    done = subprocess.run(
        command, capture_output=True, text=True, check=True, env=os.environ | {"OMP_NUM_THREADS": "2"}
    )
    early_child, of_table, of_row, child_with_row, child_with_table = done.stdout.splitlines()
    assert (early_child, child_with_row) == (of_table, of_row)
    assert 'get_context("spawn")' in child_with_table
