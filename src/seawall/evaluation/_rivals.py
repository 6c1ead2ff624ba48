"""The simple things that a model must beat."""

import math

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import softmax

from seawall._core.scores import Objective
from seawall.evaluation._estimate import Sample, paired_gain
from seawall.evaluation._outcomes import of_numbers, of_probabilities
from seawall.risks import Mean, Risk

_SOFTEST = 0.01


def constant_losses(sample: Sample, y: np.ndarray, objective: Objective | None) -> np.ndarray:
    """Those of the best constant prediction. Classes have no objective."""
    if objective is None:
        return np.asarray(-np.log(np.bincount(y, sample.base)[y]))
    q = objective.quantile
    best = sample.base @ y if q is None else np.quantile(y, q, weights=sample.base, method="inverted_cdf")
    return of_numbers(y, np.full(len(y), best if objective.power is None else max(best, 1e-100)), objective).losses


def is_guessing(errors: Sample, classes: int) -> bool:
    """Whether decisions err about as often as a class drawn at random would."""
    gain = paired_gain(errors.with_losses(np.full(len(errors.losses), 1 - 1 / classes)), errors, Mean())
    return gain.value < 0.03 or (gain.value < 0.08 and not gain.is_real)


def skill(sample: Sample, constant: np.ndarray) -> float:
    """By how many standard errors the losses lie below a constant's."""
    gain = paired_gain(sample.with_losses(constant), sample, Mean())
    return gain.value / gain.error if gain.error > 0 else math.copysign(math.inf, gain.value or -1)


def softened(
    sample: Sample, y: np.ndarray, log_p: np.ndarray, risk: Risk, most_loss: float
) -> tuple[float, Sample] | None:
    """The factor on the logits that lowers the risk most at a mean loss of at most ``most_loss``, and its losses."""

    def at(factor: float) -> Sample:
        return sample.with_losses(of_probabilities(y, softmax(factor * log_p, axis=1)).losses)

    def excess(factor: float) -> float:
        return float(sample.base @ at(factor).losses) - most_loss

    if not excess(1.0) < 0:
        return None
    # Both figures are convex in the factor. A robust model spends the whole budget, so its rival must be able to.
    least = _SOFTEST if excess(_SOFTEST) <= 0 else brentq(excess, _SOFTEST, 1.0, xtol=1e-5) + 2e-5
    search = {"bounds": (min(least, 1.0), 1.0), "options": {"xatol": 1e-3}}
    factor = float(minimize_scalar(lambda each: float(at(each).worst_case(risk).value), **search).x)
    return (factor, at(factor)) if factor < 0.99 else None
