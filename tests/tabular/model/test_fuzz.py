"""A damaged model file is refused, or predicts finite numbers. It never raises a traceback."""

import os
import random

import numpy as np
import pytest

import seawall as sw
from tests.support.damage import damage
from tests.support.tables import customers, save

SCALE = int(os.environ.get("SEAWALL_FUZZ", "1"))


@pytest.mark.parametrize("seed", range(SCALE))
def test_damaged_contents(saved, altered, seed):
    rng, rows, outcomes = random.Random(f"{saved.stem} {seed}"), customers(5), set()
    for _ in range(120):
        try:
            model = sw.load(altered(saved, lambda header, arrays: damage(rng, header, arrays)))
            numbers = model.predict(rows) if model.classes is None else model.predict_proba(rows)
        except sw.InputError:
            outcomes.add("refused")
        else:
            outcomes.add("predicted")
            assert np.isfinite(numbers).all()
    assert outcomes == {"refused", "predicted"}


def test_damaged_bytes(saved, tmp_path):
    rng, original = random.Random(0), saved.read_bytes()
    for _ in range(200 * SCALE):
        content = bytearray(original)
        content[rng.randrange(min(len(content), rng.choice([8, 3000, 10**9])))] ^= 1 << rng.randrange(8)
        with pytest.raises(sw.InputError):
            sw.load(save(tmp_path, content))
