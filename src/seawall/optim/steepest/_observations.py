"""The micro-batches of one step, read from the accumulating gradient."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from seawall._core import InputError
from seawall._core.ranks import Ranks
from seawall.optim.passes import is_sharded
from seawall.optim.steepest._hooks import BackwardHooks
from seawall.optim.steepest._spread import Pool, Spread
from seawall.optim.tensors import Layout, gradient_of, peak

# Well above the rounding of a rescaled bfloat16 gradient.
_MISMATCH = 0.02


class Observations:
    """For each parameter, the gradient as last seen and the rule's summary of its increments.

    Ranks with whole parameters each summarise their own micro-batches, and pool them at the step. Sharded gradients
    arrive already averaged, so there a micro-batch spans all ranks and each summarises its own shards.
    """

    def __init__(self, new_spread: Callable[[], Spread | None], rule_name: str) -> None:
        self._new_spread, self._rule_name = new_spread, rule_name
        self._hooks: BackwardHooks | None = None
        self.clear()

    def clear(self) -> None:
        self._count, self._overflowed = 0, False
        self._totals: dict[Tensor, Tensor] = {}
        self._spreads: dict[Tensor, Spread] = {}
        self._own: dict[Tensor, Tensor] = {}  # the gradients as they would be if no rank were averaged in

    def listen(self, parameters: Sequence[Tensor], ranks: Ranks) -> None:
        """From now on, count each rank's gradients apart, if there are several and the rule needs a spread."""
        if ranks.size > 1 and self._new_spread() is not None and not any(map(is_sharded, parameters)):
            self._hooks = self._hooks or BackwardHooks(self._hear)
            self._hooks.attach(parameters)

    def _hear(self, parameter: Tensor, gradient: Tensor) -> None:
        if parameter.grad is None and parameter in self._own:
            self.clear()  # model.zero_grad() has begun another batch
        self._own[parameter] = self._own[parameter].add_(gradient) if parameter in self._own else gradient.clone()

    def observe(self, parameters: Sequence[Tensor], ranks: Ranks) -> None:
        """Record one more micro-batch."""
        if self._new_spread() is None:
            return
        if self._hooks is not None:
            self._add(self._own)
            return
        gradients = {each: gradient_of(each) for each in parameters if each.grad is not None and each.numel()}
        sharded = any(map(is_sharded, parameters))
        if sharded and not gradients:
            raise InputError(
                "observe() found no sharded gradient. Call it after backward, and leave FSDP's gradient "
                "synchronisation on for every micro-batch."
            )
        # A sum cannot become finite again, unless a loss scaler has skipped step() and this is the next batch.
        overflowed = math.inf in (ranks if sharded else Ranks()).each(peak(gradients.values()))[0]
        if self._overflowed and not overflowed:
            self.clear()
        self._overflowed = overflowed
        self._add(gradients)

    def _add(self, gradients: dict[Tensor, Tensor]) -> None:
        for parameter, gradient in gradients.items():
            if parameter not in self._totals:
                self._begin(parameter, gradient)
            total = self._totals[parameter]
            self._spreads[parameter].add(gradient - total, total, self._count)
            total.copy_(gradient)
        self._count += 1

    def _begin(self, parameter: Tensor, gradient: Tensor) -> None:
        spread, zero = self._new_spread(), torch.zeros_like(gradient)
        assert spread is not None
        for count in range(self._count):  # the earlier micro-batches did not reach this parameter
            spread.add(zero, zero, count)
        self._totals[parameter], self._spreads[parameter] = zero.clone(), spread

    def summaries(self, parameters: Sequence[Tensor], gradients: Sequence[Tensor], layout: Layout) -> list[Tensor]:
        """Each parameter's summary, rescaled as the gradients were since the last micro-batch.

        A clip or a loss scaler does that, and so does the division by the number of ranks.
        """
        if self._hooks is not None and self._count == 0:
            self._add(self._own)  # with no call of observe, the rank is one micro-batch
        if self._hooks is None and self._count < 2:
            raise InputError(
                f"{self._rule_name} needs the spread of at least 2 micro-batches, and this step saw {self._count}. "
                "Call observe() after each micro-batch's backward, with no zero_grad between them. "
                "Or use a rule that needs none: WassersteinBall(noise=...), WassersteinPenalty or FixedLength."
            )
        for parameter, gradient in zip(parameters, gradients, strict=True):
            if parameter not in self._totals:
                self._begin(parameter, gradient)
        totals, spreads = [self._totals[each] for each in parameters], [self._spreads[each] for each in parameters]
        count = self._count
        if self._hooks is not None:
            pool = Pool.of(totals, count, layout.ranks)
            type(spreads[0]).join(spreads, pool)
            totals, count = pool.totals, sum(pool.counts)
        scale = _common_factor(gradients, totals, layout)
        return [scale * spread.result(total, count) for spread, total in zip(spreads, totals, strict=True)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_hooks": None}  # they belong to the original's parameters

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_rule" in state:  # version 0.1 kept the whole rule
            rule = state.pop("_rule")
            state |= {"_new_spread": rule._spread, "_rule_name": repr(rule)}
        vars(self).update(state)


def _common_factor(gradients: Sequence[Tensor], observed: Sequence[Tensor], layout: Layout) -> float:
    size, observed_size = layout.norm(gradients), layout.norm(observed)
    scale = size / observed_size if observed_size else 1.0
    if layout.norm([now - scale * then for now, then in zip(gradients, observed, strict=True)]) > _MISMATCH * size:
        raise InputError(
            "The gradients changed after the last observe(), by more than a common factor. "
            "Call observe() after the last micro-batch too, and clip only by the global norm."
        )
    return scale
