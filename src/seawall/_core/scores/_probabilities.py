"""Class probabilities from raw scores, which are one logit for two classes and one for each class beyond that."""

import math

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax

from seawall._core.scores._objective import Objective

LEAST_PROBABILITY = 1e-12  # as an input to another model, whose fit a logit of minus infinity would ruin


def probabilities_of(scores: np.ndarray) -> np.ndarray:
    return np.asarray(expit(scores * [-1, 1]) if scores.shape[1] == 1 else softmax(scores, axis=1))


def log_probabilities_of(scores: np.ndarray) -> np.ndarray:
    return np.asarray(log_expit(scores * [-1, 1]) if scores.shape[1] == 1 else log_softmax(scores, axis=1))


def floored_log_probabilities(scores: np.ndarray) -> np.ndarray:
    return log_probabilities_of(scores).clip(math.log(LEAST_PROBABILITY))


def scores_of_probabilities(probabilities: np.ndarray) -> np.ndarray:
    return raw_scores_of(np.log(np.maximum(probabilities, LEAST_PROBABILITY, dtype=np.float64)))


def raw_scores_of(log_probabilities: np.ndarray) -> np.ndarray:
    """The inverse of `log_probabilities_of`. The logarithms need not be normalised."""
    return np.diff(log_probabilities, axis=1) if log_probabilities.shape[1] == 2 else log_probabilities


def output_count(classes: int) -> int:
    """How many raw scores a row has. A quantity has 0 classes."""
    return classes if classes > 2 else 1


def outputs_of(scores: np.ndarray, objective: Objective | None) -> np.ndarray:
    """A quantity's predictions in one column or, with no objective, the classes' probabilities."""
    return probabilities_of(scores) if objective is None else objective.predictions(scores)
