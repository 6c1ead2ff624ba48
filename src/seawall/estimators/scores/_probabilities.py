"""Class probabilities from raw scores, which are one logit for two classes and one for each class beyond that."""

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax


def probabilities_of(scores: np.ndarray) -> np.ndarray:
    return np.asarray(expit(scores * [-1, 1]) if scores.shape[1] == 1 else softmax(scores, axis=1))


def log_probabilities_of(scores: np.ndarray) -> np.ndarray:
    return np.asarray(log_expit(scores * [-1, 1]) if scores.shape[1] == 1 else log_softmax(scores, axis=1))


def raw_scores_of(log_probabilities: np.ndarray) -> np.ndarray:
    """The inverse. The logarithms need not be normalised."""
    return np.diff(log_probabilities, axis=1) if log_probabilities.shape[1] == 2 else log_probabilities


def output_count(classes: int) -> int:
    """How many raw scores a row has. A quantity has 0 classes."""
    return classes if classes > 2 else 1
