"""A risk as an objective for gradient boosting."""

import math
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from seawall.estimators.boosting._rows import BoostedRows, RowsInMemory
from seawall.losses import Deviance, Pinball
from seawall.penalties import Ridge
from seawall.risks import Mean, Risk, WorstSubgroup, known_ambiguity, read_batch
from seawall.solvers import fit_linear

# The worst case of a risk with kinks jumps from round to round, so trees follow its running average.
_FORGETTING = 0.1
_SINGLE_RANGE = 1e20  # of the largest loss, within which float32 holds the others too
MANY_ROWS, _PERIOD = 60_000, 4  # on that many it changes little in these rounds, and costs much of one


class RiskObjective:
    """The trees' raw scores are in units of ``scale``, and start from the best constant, ``offset``."""

    def __init__(self, risk: Risk, train: BoostedRows, scale: float) -> None:
        self._risk, self._train, self._scale = risk, train, scale
        self.offset: Tensor = train.ranks.gather(_best_constant(risk, train.sample))[0]
        self._worst = self._masses = _even_masses(risk, train)
        self._period = _PERIOD if train.count >= MANY_ROWS else 1
        self._rounds = 0

    def value(self, held: RowsInMemory, raw: np.ndarray) -> float:
        return float(held.worst_case(self._risk, self._scores(raw)).value)

    def derivatives(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's, weighted by the running worst case."""
        train, outputs = self._train, raw.shape[1]
        if type(self._risk) is not Mean:
            self._follow_worst_case(raw)
        slopes, curvatures = torch.empty(2, outputs, len(raw), dtype=train.dtype, device="cpu")
        # Each class's tree moves at once, and together they would overshoot by this factor.
        overshoot = outputs / (outputs - 1) if outputs > 1 else 1.0
        for rows, loss in train.chunks():
            # Full damping gives Huber's loss curvature everywhere.
            own_slopes, curvature = loss.derivatives(self._scores(raw[rows]), damping=1.0)
            weights = self._masses[rows] * train.count
            torch.mul(own_slopes.div_(self._scale), weights, out=slopes[:, rows])
            torch.mul(curvature.diagonals(), weights * overshoot, out=curvatures[:, rows])
        if isinstance(train.sample.loss, Deviance | Pinball):
            # So that the ridge means what it does under the squared loss.
            factor = 2 * train.count / train.ranks.total(curvatures)
            slopes *= factor
            curvatures *= factor
        return slopes.numpy().T, curvatures.numpy().T

    def _follow_worst_case(self, raw: np.ndarray) -> None:
        if self._rounds % self._period == 0:
            self._worst = self._train.probabilities(self._risk, self._losses(raw)).to(self._masses)
        self._rounds += 1
        self._masses.lerp_(self._worst, _FORGETTING)

    def _losses(self, raw: np.ndarray) -> Tensor:
        """The worst case takes several more arrays of their type, so that is ``dtype`` wherever they fit into it."""
        losses = torch.empty(len(raw), dtype=torch.float64, device="cpu")
        for rows, loss in self._train.chunks():
            losses[rows] = loss.values(self._scores(raw[rows]))
        largest = self._train.ranks.extremes(losses)[1]
        return losses.to(self._train.dtype) if 1 / _SINGLE_RANGE < largest < _SINGLE_RANGE else losses

    def _scores(self, raw: np.ndarray) -> Tensor:
        return self.offset[:, None].add(torch.from_numpy(raw.T), alpha=self._scale)


def _even_masses(risk: Risk, train: BoostedRows) -> Tensor:
    """Where the running average starts: the worst case when all losses tie."""
    tied = torch.zeros(len(train.y), dtype=torch.float64, device="cpu")
    return train.probabilities(WorstSubgroup() if risk._uses_subgroups else Mean(), tied).to(train.dtype)


def _best_constant(risk: Risk, train: RowsInMemory) -> Tensor:
    if isinstance(train.loss, Deviance | Pinball):
        return _searched_constant(risk, train)
    # The solver cannot fit a risk that is known only by its worst case.
    risk = Mean() if known_ambiguity(risk) is None else risk
    zeros = torch.zeros(train.X.shape[0], dtype=torch.float64, device="cpu")
    _, base, labels, *_ = read_batch(zeros, train.weights, train.subgroups if risk._uses_subgroups else None)
    nothing = np.zeros((train.X.shape[0], 1))
    options: dict[str, Any] = {"penalty": Ridge(1.0), "tol": 1e-4, "max_iter": 30, "device": torch.device("cpu")}
    return fit_linear(nothing, train.loss, risk, base=base, labels=labels, intercept=True, **options).intercepts


def _searched_constant(risk: Risk, train: RowsInMemory) -> Tensor:
    y = train.loss.targets
    ends = (math.log(y.mean()) - 20, math.log(y.max())) if isinstance(train.loss, Deviance) and y.any() else y.aminmax()
    low, high = map(float, ends)

    def value(constant: float) -> float:
        return float(train.worst_case(risk, torch.full_like(y, constant)[None]).value)

    best = minimize_scalar(value, bounds=(low, high), options={"xatol": 1e-9 * (high - low)}).x if high > low else low
    return y.new_tensor([best])
