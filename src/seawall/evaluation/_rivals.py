"""The simple things that a model must beat."""

import math

import numpy as np
from scipy.special import softmax

from seawall.evaluation._estimate import Sample, paired_gain
from seawall.evaluation._outcomes import of_probabilities
from seawall.risks import Mean, Risk

_SOFTENINGS = np.arange(0.95, 0.01, -0.05)


def skill(sample: Sample, y: np.ndarray, *, has_classes: bool) -> float:
    """By how many standard errors the losses lie below those of the best constant."""
    constant = -np.log(np.bincount(y, sample.base)[y]) if has_classes else (y - sample.base @ y) ** 2
    gain = paired_gain(sample.with_losses(constant), sample, Mean())
    return gain.value / gain.error if gain.error > 0 else math.copysign(math.inf, gain.value or -1)


def softened(
    sample: Sample, y: np.ndarray, log_p: np.ndarray, risk: Risk, most_loss: float
) -> tuple[float, Sample] | None:
    """The factor on the logits that lowers the risk most at a mean loss of at most ``most_loss``, and its losses."""
    options = []
    for factor in _SOFTENINGS:
        soft = sample.with_losses(of_probabilities(y, softmax(factor * log_p, axis=1)).losses)
        options += [(float(soft.worst_case(risk).value), float(factor), soft)] * bool(
            soft.base @ soft.losses <= most_loss
        )
    return min(options, key=lambda option: option[0])[1:] if options else None
