"""The micro-batches of one step, read from the accumulating ``.grad``."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from seawall._core._errors import InputError
from seawall.optim.steepest._rule import StepRule
from seawall.optim.steepest._spread import Spread
from seawall.optim.steepest._tensors import euclidean_norm, peak

# Well above the rounding of a rescaled bfloat16 gradient.
_MISMATCH = 0.02


class Observations:
    """For each parameter, the gradient as last seen and the rule's summary of its increments."""

    def __init__(self, rule: StepRule) -> None:
        self._rule = rule
        self.clear()

    def clear(self) -> None:
        self._count, self._overflowed = 0, False
        self._totals: dict[Tensor, Tensor] = {}
        self._spreads: dict[Tensor, Spread] = {}

    def add(self, gradients: dict[Tensor, Tensor]) -> None:
        """Record the accumulated gradient of each parameter after one more micro-batch."""
        overflowed = peak(gradients.values()) == math.inf
        if self._overflowed and not overflowed:
            # A sum cannot become finite again: a loss scaler has skipped step(), and this is the next batch.
            self.clear()
        self._overflowed = overflowed
        for parameter, gradient in gradients.items():
            if parameter not in self._totals:
                self._begin(parameter, gradient)
            total = self._totals[parameter]
            self._spreads[parameter].add(gradient - total, total, self._count)
            total.copy_(gradient)
        self._count += 1

    def _begin(self, parameter: Tensor, gradient: Tensor) -> None:
        spread, zero = self._rule._spread(), torch.zeros_like(gradient)
        assert spread is not None
        for count in range(self._count):  # the earlier micro-batches did not reach this parameter
            spread.add(zero, zero, count)
        self._totals[parameter], self._spreads[parameter] = zero.clone(), spread

    def summaries(self, parameters: Sequence[Tensor], gradients: Sequence[Tensor]) -> list[Tensor]:
        """Each parameter's summary, rescaled as the gradients were since the last micro-batch (by a clip or scaler)."""
        if self._count < 2:
            raise InputError(
                f"{self._rule!r} needs the spread of at least 2 micro-batches, and this step saw {self._count}. "
                "Call observe() after each micro-batch's backward, with no zero_grad between them. "
                "Or use a rule that needs none: WassersteinBall(noise=...), WassersteinPenalty or FixedLength."
            )
        for parameter, gradient in zip(parameters, gradients, strict=True):
            if parameter not in self._totals:
                self._begin(parameter, gradient)
        totals = [self._totals[parameter] for parameter in parameters]
        size, observed_size = euclidean_norm(gradients), euclidean_norm(totals)
        scale = size / observed_size if observed_size else 1.0
        mismatch = euclidean_norm([now - scale * then for now, then in zip(gradients, totals, strict=True)])
        if mismatch > _MISMATCH * size:
            raise InputError(
                "The gradients changed after the last observe(), by more than a common factor. "
                "Call observe() after the last micro-batch too, and clip only by the global norm."
            )
        return [scale * self._spreads[each].result(self._totals[each], self._count) for each in parameters]
