"""Looking at the same batch's gradient a little way along the step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.optim.passes import Replay, in_bucket, local
from seawall.optim.steepest.tensors import Layout, gradient_of

# Far above the rounding of nondeterministic kernels, and below the gap between two batches.
_MISMATCH = 0.1


@dataclass(frozen=True)
class Probe:
    """Evaluates the closure again. Parameters, gradients, buffers and random streams are left as they were."""

    closure: Callable[[], object]
    replay: Replay
    everything: Sequence[Tensor]  # all of the optimizer's parameters
    parameters: Sequence[Tensor]  # those that move in this step
    gradients: Sequence[Tensor]
    layout: Layout

    def slope_change(self, direction: Sequence[Tensor], distance: float) -> float:
        """<Z, G(B) - G(B - distance Z)>."""
        here = self.layout.inner(direction, self.gradients)
        weights = list(map(local, self.parameters))
        originals = [weight.clone() for weight in weights]
        try:
            for weight, part in zip(weights, direction, strict=True):
                weight.add_(part, alpha=-distance)
            with self._evaluated() as gradients:
                return here - self.layout.inner(direction, gradients)
        finally:
            for weight, original in zip(weights, originals, strict=True):
                weight.copy_(original)

    def check_repeats(self) -> None:
        """Refuse a closure that gives another gradient at the same point: its curvature would be only noise."""
        first = [gradient.clone() for gradient in self.gradients]
        with self._evaluated() as second:
            gap = self.layout.norm([a - b for a, b in zip(first, second, strict=True)]) / self.layout.norm(first)
        if gap > _MISMATCH:
            raise InputError(
                f"The closure must repeat its batch, but a second call changed the gradient by {gap:.0%}. "
                "Draw the batch outside the closure, and put zero_grad and every micro-batch's backward inside it. "
                "Or give the rule its curvature, or use FixedLength."
            )

    @contextmanager
    def _evaluated(self) -> Iterator[list[Tensor]]:
        kept = [parameter.grad for parameter in self.everything]
        copies = [(gradient, gradient.clone()) for gradient in kept if in_bucket(gradient)]
        try:
            for parameter in self.everything:
                parameter.grad = None
            with self.replay.again(), torch.enable_grad():
                self.closure()
            yield [gradient_of(parameter) for parameter in self.parameters]
        finally:
            for bucket, copy in copies:
                bucket.copy_(copy)
            for parameter, gradient in zip(self.everything, kept, strict=True):
                parameter.grad = gradient
