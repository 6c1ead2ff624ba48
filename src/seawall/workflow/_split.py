"""Which rows are held out."""

import numpy as np

from seawall.workflow._rows import Rows


def hold_out(rows: Rows, seed: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.random.default_rng(seed).permutation(len(rows))
    return np.sort(order[len(rows) // 4 :]), np.sort(order[: len(rows) // 4])
