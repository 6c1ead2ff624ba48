"""Growing LightGBM trees against a risk."""

import math
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from seawall._core import time_is_up
from seawall.estimators.scores import Forest, is_wide
from seawall.losses import Deviance, Loss, Pinball
from seawall.penalties import Ridge
from seawall.risks import Mean, Risk, WorstCase, WorstSubgroup, known_ambiguity, read_batch, worst_case_among
from seawall.solvers import fit_linear
from seawall.subgroups import Membership

# The worst case of a risk with kinks jumps from round to round, so trees follow its running average.
_FORGETTING = 0.1
_MANY_ROWS, _PERIOD = 60_000, 4  # on that many it changes little in these rounds, and costs much of one
_FEW_BINS = 47
_FEWEST_ROUNDS = 5  # however little time there is


@dataclass(frozen=True)
class Part:
    """The training or the validation rows."""

    X: Any
    loss: Loss
    weights: Tensor | None
    subgroups: Membership | None

    def worst_case(self, risk: Risk, scores: Tensor) -> WorstCase:
        return worst_case_among(risk, self.loss.values(scores), self.weights, self.subgroups)


class Growth(NamedTuple):
    forest: Forest
    rounds: int
    validation_risks: list[float]  # before the first round, and after each


def grow(
    risk: Risk,
    train: Part,
    validation: Part | None,
    *,
    settings: dict[str, Any],
    categorical: list[int],
    scale: float,
    rounds: int,
    patience: int,
) -> Growth:
    """Boost from the best constant, and keep the round at which the validation rows' risk was least."""
    offset, outputs = _best_constant(risk, train), train.loss.outputs
    settings = settings | {"objective": "none", "metric": "none", "num_class": outputs, "feature_pre_filter": False}
    if is_wide(train.X.shape[1], outputs) and train.X.shape[0] < _MANY_ROWS:
        settings["max_bin"] = _FEW_BINS  # looking through the bins would take far longer than filling them

    def dataset(part: Part, reference: lightgbm.Dataset | None) -> lightgbm.Dataset:
        unused_labels = np.zeros(part.X.shape[0])
        return lightgbm.Dataset(part.X, unused_labels, reference, categorical_feature=categorical, params=settings)

    rows = dataset(train, None).construct()
    if all(rows.feature_num_bin(column) < 2 for column in range(rows.num_feature())):
        return Growth(Forest(None, offset.numpy(), scale), 0, [])
    booster = lightgbm.Booster(settings, rows)
    worst = masses = _even_masses(risk, train)
    is_mean, calls, period = risk == Mean(), count(), _PERIOD if len(masses) >= _MANY_ROWS else 1

    def scores_of(raw: np.ndarray) -> Tensor:
        return offset[:, None].add(torch.from_numpy(raw.T.reshape(outputs, -1)), alpha=scale)

    def derivatives(raw: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        nonlocal worst
        scores = scores_of(raw)
        if not is_mean:
            if next(calls) % period == 0:
                worst = train.worst_case(risk, scores).probabilities
            masses.lerp_(worst.to(masses), _FORGETTING)
        # Full damping gives Huber's loss curvature everywhere.
        slopes, curvature = train.loss.derivatives(scores, damping=1.0)
        bends = curvature.diagonals()
        # Each class's tree moves at once, and together they would overshoot by this factor.
        overlap = outputs / (outputs - 1) if outputs > 1 else 1.0
        weights = masses * len(masses)
        if isinstance(train.loss, Deviance | Pinball):  # so that the ridge means what it does under the squared loss
            weights = weights * (2 / float(bends[0] @ masses))
        return _for_lightgbm(slopes, weights, 1 / scale), _for_lightgbm(bends, weights, overlap)

    history: list[float] = []

    def record(raw: np.ndarray, _: Any) -> tuple[str, float, bool]:
        assert validation is not None
        history.append(float(validation.worst_case(risk, scores_of(raw)).value))
        return "risk", history[-1], False

    if validation is not None:
        booster.add_valid(dataset(validation, rows), "validation")
        booster.eval_valid(record)
    kept = 0
    for done in range(1, rounds + 1):
        if (done > _FEWEST_ROUNDS and time_is_up()) or booster.update(fobj=derivatives):  # or no split was left
            break
        if validation is not None:
            booster.eval_valid(record)
        if validation is None or history[-1] < history[kept]:
            kept = done
        elif done - kept >= patience:
            break
    trimmed = lightgbm.Booster(model_str=booster.model_to_string(num_iteration=kept)) if kept else None
    return Growth(Forest(trimmed, offset.numpy(), scale), kept, history)


def _for_lightgbm(derivatives: Tensor, weights: Tensor, factor: float) -> np.ndarray:
    weighted = derivatives * weights
    return (weighted if factor == 1 else weighted.mul_(factor)).squeeze(0).numpy().T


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
