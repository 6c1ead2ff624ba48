"""The worst case of a linear model over a Wasserstein ball, in closed form."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.losses import Hinge, Logistic, Loss, Multinomial
from seawall.risks.features import Wasserstein
from seawall.risks.sets import upper_quantile

_DUAL_NORMS = {"l1": math.inf, "l2": 2.0, "linf": 1.0}
_DRAWS = 4000  # they give a 95% quantile to about 1%


@dataclass(frozen=True)
class Ball:
    order: int
    radius: float
    norm: float  # of the coefficients: the dual of the cost
    flip_cost: float | None
    least_multiplier: float  # of the radius. Where the targets may move, it is what their moves gain

    @classmethod
    def of(cls, risk: Wasserstein, loss: Loss, features: Tensor, weights: Tensor, rows: float) -> Self:
        """``rows`` is the total of the weights, read as counts."""
        _check_pairing(risk, loss)
        radius = (
            _covering_radius(features, weights, risk.cost) / math.sqrt(rows) if risk.radius == "auto" else risk.radius
        )
        flips = isinstance(loss, Logistic | Hinge)
        least = 0.0 if flips or risk.label_cost is None else 1 / risk.label_cost
        return cls(risk.order, float(radius), _DUAL_NORMS[risk.cost], risk.label_cost if flips else None, least)

    def risk(self, loss: Loss, coefficients: Tensor, predictions: Tensor, weights: Tensor) -> float:
        losses = loss.values(predictions)
        steepness = max(float(contrasts(coefficients).norm(self.norm, dim=1).max()), self.least_multiplier)
        if self.order == 2:
            return (math.sqrt(weights @ losses) + self.radius * steepness) ** 2
        if self.flip_cost is not None and self.radius:
            gains, share = loss.values(-predictions) - losses, self.radius / self.flip_cost
            if share < 1:
                steepness = max(steepness, upper_quantile(gains, weights, share) / self.flip_cost)
            losses = losses + (gains - steepness * self.flip_cost).relu()
        return float(weights @ losses) + self.radius * loss.max_slope * steepness


def contrasts(coefficients: Tensor) -> Tensor:
    """What a move of the features acts through: the one row, or the difference of each two classes."""
    if len(coefficients) == 1:
        return coefficients
    first, second = torch.triu_indices(len(coefficients), len(coefficients), 1, device=coefficients.device)
    return coefficients[first] - coefficients[second]


def _check_pairing(risk: Wasserstein, loss: Loss) -> None:
    if loss.name in ("poisson", "gamma", "tweedie"):
        raise InputError(
            f'The worst case of {risk!r} is infinite with loss="{loss.name}", which grows exponentially as a row '
            'moves. Use a risk that reweights the rows, or loss="absolute".'
        )
    if risk.order == 1 and loss.name == "squared":
        raise InputError(
            f'The worst case of {risk!r} is infinite with loss="squared": a tiny share of the rows can move very far. '
            "Use order=2, or the absolute loss."
        )
    if risk.order == 2 and loss.name != "squared":
        raise InputError(f'{risk!r} is certified only with loss="squared", got loss="{loss.name}". Use order=1.')
    if risk.label_cost is not None and isinstance(loss, Multinomial):
        raise InputError(
            f"{risk!r} changes labels between two classes, and y has {loss.outputs}. "
            "Leave label_cost out, or use OneVsRestClassifier."
        )


def _covering_radius(features: Tensor, weights: Tensor, cost: str) -> float:
    """The 95% quantile of the norm of a normal vector with the features' covariance (Blanchet et al., 2019)."""
    centred = features - weights @ features
    if cost == "linf":  # by the union bound
        return NormalDist().inv_cdf(1 - 0.025 / features.shape[1]) * math.sqrt((weights @ centred.square()).max())
    values, vectors = torch.linalg.eigh(((centred.T * weights) @ centred).cpu())
    draws = values.new_empty(_DRAWS, len(values)).normal_(generator=torch.Generator().manual_seed(0))
    root = (vectors * values.clamp(min=0).sqrt()) @ vectors.T
    return float((draws @ root).norm(1 if cost == "l1" else 2, dim=1).quantile(0.95))
