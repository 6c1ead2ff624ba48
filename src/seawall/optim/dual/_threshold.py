"""The dual on a batch, at a given threshold or at an automatic one. Rows are losses above their weights."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from seawall.optim.dual._evaluation import NotFinite
from seawall.risks import Risk
from seawall.risks.online import Weighing, weigh_among
from seawall.risks.sets import AmbiguitySet


class DualPoint(NamedTuple):
    """A batch's dual value at a threshold, and its gradient in the losses."""

    threshold: float
    value: float
    coefficients: Tensor

    @property
    def slope(self) -> float:
        """The gradient in the threshold."""
        return 1 - float(self.coefficients.sum())


def ambiguity_of(risk: Risk) -> AmbiguitySet:
    ambiguity = risk._ambiguity()
    assert ambiguity is not None  # every risk with a dual has one
    return ambiguity


def dual_at(risk: Risk, rows: Tensor, threshold: float) -> DualPoint:
    """At a given threshold."""
    losses = rows[0].clone().requires_grad_()
    value = risk.dual(losses, threshold, sample_weight=rows[1])
    if not math.isfinite(value.item()):
        raise NotFinite(f"The dual overflows at the threshold {threshold:g} (dual_lr=None avoids that)")
    return DualPoint(threshold, value.item(), torch.autograd.grad(value, losses)[0])


def dual_among(risk: Risk, rows: Tensor, others: Tensor | None = None) -> DualPoint:
    """At the best threshold for these rows and the others together."""
    return dual_from(risk, rows, weigh_among(ambiguity_of(risk), rows, rows[:, :0] if others is None else others))


def dual_from(risk: Risk, rows: Tensor, weighing: Weighing) -> DualPoint:
    """At the threshold of a weighing whose leading rows these are."""
    (losses, weights), count = rows, rows.shape[1]
    shares, ratios = weights / weights.sum(), weighing.ratios[:count]
    threshold = risk._threshold(weighing.tilt)
    assert threshold is not None
    return DualPoint(threshold, float(shares @ (ratios * losses + weighing.offsets[:count])), shares * ratios)
