"""A damaged model file is refused, or predicts finite numbers. It never raises a traceback."""

import os
import random

import numpy as np
import pytest

import seawall as sw
from tests.support.tables import customers, save

SCALE = int(os.environ.get("SEAWALL_FUZZ", "1"))
ODD_VALUES = [None, True, 0, -1, 2**70, 1e308, 1e-320, 0.5, "", "x", "\ud800", "date", [], [None], [[]], ["a", "a"], {}]


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


def damage(rng, header, arrays):
    if rng.random() < 0.6:
        node, key = rng.choice(list(places(header)))
        if rng.random() < 0.2:
            del node[key]
        else:
            node[key] = rng.choice(ODD_VALUES)
        return
    name = rng.choice(list(arrays))
    array = arrays[name]
    if array.size and rng.random() < 0.7:
        odd = [0, -1, 1, 7, 2**31, -(2**62)] + [np.nan, np.inf, 1e308] * (array.dtype.kind == "f")
        array.flat[rng.randrange(array.size)] = rng.choice(odd)
    else:
        arrays[name] = rng.choice([array[:-1], array[None], np.array(1.0), np.ones(array.shape, np.int8)])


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
