"""A risk as an objective for gradient boosting."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from seawall.losses import Deviance, Loss, Pinball
from seawall.penalties import Ridge
from seawall.risks import Mean, Risk, WorstCase, WorstSubgroup, known_ambiguity, read_batch, worst_case_among
from seawall.solvers import fit_linear
from seawall.subgroups import Membership

# The worst case of a risk with kinks jumps from round to round, so trees follow its running average.
_FORGETTING = 0.1
MANY_ROWS, _PERIOD = 60_000, 4  # on that many it changes little in these rounds, and costs much of one


@dataclass(frozen=True)
class Part:
    """The training or the validation rows."""

    X: Any
    loss: Loss
    weights: Tensor | None
    subgroups: Membership | None

    def worst_case(self, risk: Risk, scores: Tensor) -> WorstCase:
        return worst_case_among(risk, self.loss.values(scores), self.weights, self.subgroups)


class RiskObjective:
    """The trees' raw scores are in units of ``scale``, and start from the best constant, ``offset``."""

    def __init__(self, risk: Risk, train: Part, scale: float) -> None:
        self._risk, self._train, self._scale = risk, train, scale
        self.offset = _best_constant(risk, train)
        self._worst = self._masses = _even_masses(risk, train)
        self._period = _PERIOD if len(self._masses) >= MANY_ROWS else 1
        self._rounds = 0

    def value(self, part: Part, raw: np.ndarray) -> float:
        return float(part.worst_case(self._risk, self._scores(raw)).value)

    def derivatives(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's, weighted by the running worst case."""
        scores, loss = self._scores(raw), self._train.loss
        if type(self._risk) is not Mean:
            self._follow_worst_case(scores)
        # Full damping gives Huber's loss curvature everywhere.
        slopes, curvature = loss.derivatives(scores, damping=1.0)
        curvatures = curvature.diagonals()
        # Each class's tree moves at once, and together they would overshoot by this factor.
        overshoot = loss.outputs / (loss.outputs - 1) if loss.outputs > 1 else 1.0
        weights = self._masses * len(self._masses)
        if isinstance(loss, Deviance | Pinball):  # so that the ridge means what it does under the squared loss
            weights = weights * (2 / float(curvatures[0] @ self._masses))
        return _weighted(slopes, weights, 1 / self._scale), _weighted(curvatures, weights, overshoot)

    def _follow_worst_case(self, scores: Tensor) -> None:
        if self._rounds % self._period == 0:
            self._worst = self._train.worst_case(self._risk, scores).probabilities
        self._rounds += 1
        self._masses.lerp_(self._worst.to(self._masses), _FORGETTING)

    def _scores(self, raw: np.ndarray) -> Tensor:
        return self.offset[:, None].add(torch.from_numpy(raw.T), alpha=self._scale)


def _weighted(derivatives: Tensor, weights: Tensor, factor: float) -> np.ndarray:
    weighted = derivatives * weights
    return (weighted if factor == 1 else weighted.mul_(factor)).numpy().T


def _even_masses(risk: Risk, train: Part) -> Tensor:
    """Where the running average starts: the worst case when all losses tie."""
    tied = torch.zeros(train.X.shape[0], dtype=torch.float64, device="cpu")
    return worst_case_among(
        WorstSubgroup() if risk._uses_subgroups else Mean(), tied, train.weights, train.subgroups
    ).probabilities


def _best_constant(risk: Risk, train: Part) -> Tensor:
    if isinstance(train.loss, Deviance | Pinball):
        return _searched_constant(risk, train)
    # The solver cannot fit a risk that is known only by its worst case.
    risk = Mean() if known_ambiguity(risk) is None else risk
    zeros = torch.zeros(train.X.shape[0], dtype=torch.float64)
    _, base, labels, *_ = read_batch(zeros, train.weights, train.subgroups if risk._uses_subgroups else None)
    nothing = np.zeros((train.X.shape[0], 1))
    options: dict[str, Any] = {"penalty": Ridge(1.0), "tol": 1e-4, "max_iter": 30, "device": torch.device("cpu")}
    return fit_linear(nothing, train.loss, risk, base=base, labels=labels, intercept=True, **options).intercepts


def _searched_constant(risk: Risk, train: Part) -> Tensor:
    y = train.loss.targets
    ends = (math.log(y.mean()) - 20, math.log(y.max())) if isinstance(train.loss, Deviance) and y.any() else y.aminmax()
    low, high = map(float, ends)

    def value(constant: float) -> float:
        return float(train.worst_case(risk, torch.full_like(y, constant)[None]).value)

    best = minimize_scalar(value, bounds=(low, high), options={"xatol": 1e-9 * (high - low)}).x if high > low else low
    return y.new_tensor([best])
