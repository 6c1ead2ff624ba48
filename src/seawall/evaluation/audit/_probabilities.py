"""How well class probabilities rank, and whether they mean what they say."""

from dataclasses import dataclass

import numpy as np

_BINS = 10


@dataclass(frozen=True)
class Calibration:
    """For two classes these concern the second; for more, the most probable one.

    Attributes:
        auc: For more than two classes, the mean of each against the rest. None if only one class occurs.
        error: The mean distance between stated and observed frequencies.
        stated, observed: Those frequencies in up to ten bins of about equal size.
    """

    auc: float | None
    error: float
    stated: list[float]
    observed: list[float]


def calibration_of(codes: np.ndarray, probabilities: np.ndarray, base: np.ndarray) -> Calibration:
    from sklearn.metrics import roc_auc_score  # slow to import, and only classifiers need it

    binary, present = probabilities.shape[1] == 2, np.unique(codes)
    aucs = []
    if len(present) > 1:
        ranked = [1] if binary else present
        aucs = [roc_auc_score(codes == code, probabilities[:, code], sample_weight=base) for code in ranked]
    stated = probabilities[:, 1] if binary else probabilities.max(1)
    happened = codes == (1 if binary else probabilities.argmax(1))
    bins = np.searchsorted(
        np.quantile(stated, np.arange(1, _BINS) / _BINS, weights=base, method="inverted_cdf"), stated
    )
    masses = np.bincount(bins, base)
    filled = masses > 0
    said, seen = (np.bincount(bins, base * values)[filled] / masses[filled] for values in (stated, happened))
    error = float(np.sum(masses[filled] * np.abs(said - seen)))
    return Calibration(float(np.mean(aucs)) if aucs else None, error, said.tolist(), seen.tolist())
