"""Looking at the same batch's gradient a little way along the step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from seawall._core._errors import InputError
from seawall.optim.steepest._parameters import gradient_of
from seawall.optim.steepest._replay import Replay
from seawall.optim.steepest._tensors import euclidean_norm, inner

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

    def slope_change(self, direction: Sequence[Tensor], distance: float) -> float:
        """<Z, G(B) - G(B - distance Z)>."""
        # Read first: under DistributedDataParallel the gradients may be views of a bucket that backward overwrites.
        here = inner(direction, self.gradients)
        originals = [parameter.clone() for parameter in self.parameters]
        try:
            for parameter, part in zip(self.parameters, direction, strict=True):
                parameter.add_(part, alpha=-distance)
            with self._evaluated() as gradients:
                return here - inner(direction, gradients)
        finally:
            for parameter, original in zip(self.parameters, originals, strict=True):
                parameter.copy_(original)

    def check_repeats(self) -> None:
        """Refuse a closure that gives another gradient at the same point: its curvature would be only noise."""
        first = [gradient.clone() for gradient in self.gradients]
        with self._evaluated() as second:
            gap = euclidean_norm([a - b for a, b in zip(first, second, strict=True)]) / euclidean_norm(first)
        if gap > _MISMATCH:
            raise InputError(
                f"The closure must repeat its batch, but a second call changed the gradient by {gap:.0%}. "
                "Draw the batch outside the closure, and put zero_grad and every micro-batch's backward inside it. "
                "Or give the rule its curvature, or use FixedLength."
            )

    @contextmanager
    def _evaluated(self) -> Iterator[list[Tensor]]:
        kept = [parameter.grad for parameter in self.everything]
        try:
            for parameter in self.everything:
                parameter.grad = None
            # If step() runs inside autocast, its cached copies of the weights are those of another point.
            torch.clear_autocast_cache()
            with self.replay.again(), torch.enable_grad():
                self.closure()
            yield [gradient_of(parameter) for parameter in self.parameters]
        finally:
            torch.clear_autocast_cache()
            for parameter, gradient in zip(self.everything, kept, strict=True):
                parameter.grad = gradient
