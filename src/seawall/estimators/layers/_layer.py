"""What every layer is given, and what it answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse

from seawall.estimators.scores import Arrays, log_probabilities_of
from seawall.subgroups import Attribute

LEAST_LOG_PROBABILITY = math.log(1e-12)


class Inputs(NamedTuple):
    """What a layer may read of the rows, beside their scores."""

    columns: Mapping[str, Any]
    features: Callable[[], Any]  # standardised numbers and indicators


class Layer(ABC):
    key: ClassVar[str]  # in a model file

    @abstractmethod
    def apply(self, scores: np.ndarray, inputs: Inputs) -> np.ndarray:
        """From raw scores to raw scores."""

    @property
    def attributes(self) -> Mapping[str, Attribute]:
        """The columns that it reads."""
        return {}

    @property
    @abstractmethod
    def arrays(self) -> Arrays: ...

    @abstractmethod
    def to_json(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_stored(cls, entry: Any, arrays: Arrays, *, width: int, classes: int) -> Self:
        """Raises KeyError or ValueError if it does not fit that many features and classes, 0 for a quantity."""


def floored_log_probabilities(scores: np.ndarray) -> np.ndarray:
    return log_probabilities_of(scores).clip(LEAST_LOG_PROBABILITY)


def beside(*blocks: Any) -> Any:
    """Matrices side by side; sparse if any is."""
    if any(map(scipy.sparse.issparse, blocks)):
        return scipy.sparse.hstack(list(map(scipy.sparse.csr_array, blocks)), format="csr")
    return np.hstack(blocks)


def indicators(subgroups: np.ndarray, count: int) -> Any:
    """A matrix with a 1 for each of a row's subgroups. It is sparse, unless one row makes that too slow."""
    if len(subgroups) == 1:
        return np.bincount(subgroups[subgroups >= 0], minlength=count)[None].astype(float)
    rows, families = np.nonzero(subgroups >= 0)
    return scipy.sparse.csr_array((np.ones(len(rows)), (rows, subgroups[rows, families])), (len(subgroups), count))
