"""D-SGD-M."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from seawall._core import check_number, refuse
from seawall.optim.dual._double_step import DoubleStep, check_lr
from seawall.optim.dual._evaluation import Gradients
from seawall.risks import Risk

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

# The slope is 1 less a sum, so at the best threshold it is rounding, whose sign means nothing.
_ROUNDING = 1e-12


class DoubleMomentum(DoubleStep):
    """The double step with normalised momentum: D-SGD-M of Zhang et al. (2025). It needs no large batches.

    With g and v as in `DoubleSGD`, and averages that start at the first gradients::

        m' = betas[0] * m + (1 - betas[0]) * g(x, eta)      eta' = eta - dual_lr * sign(m')
        w' = betas[1] * w + (1 - betas[1]) * v(x, eta')     x'   = x - lr * w' / |w'|

    Args:
        params: A model, parameters, or groups that may set ``lr`` and ``betas``. The threshold takes the first group's.
        risk: As for `DoubleSGD`.
        lr: The length of every step, so let a scheduler lower it.
        dual_lr: The length of every step of the threshold. None is automatic, as in `DoubleSGD`, and keeps no m.
        betas: The momentum of the threshold and of the parameters. A scheduler that cycles momentum overwrites a
            group's first beta. That is then the parameters', and the threshold keeps the one that it was given.
        threshold: As for `DoubleSGD`, as is ``process_group``.

    Examples:
        >>> x, targets = torch.zeros(1, requires_grad=True), torch.tensor([0.0, 0.0, 0.0, 2.0])
        >>> optimizer = DoubleMomentum([x], CVaR(tail=0.25), lr=0.1)
        >>> _ = optimizer.step(lambda: (x - targets).square())
        >>> round(x.item(), 3)
        0.1
    """

    _name = "DoubleMomentum"

    def __init__(
        self,
        params: nn.Module | ParamsT,
        risk: Risk,
        *,
        lr: float,
        dual_lr: float | None = None,
        betas: tuple[float, float] = (0.9, 0.9),
        threshold: float | None = None,
        process_group: "ProcessGroup | None" = None,
    ) -> None:
        super().__init__(params, risk, {"lr": lr, "betas": betas}, dual_lr, threshold, process_group)

    def _check_options(self, group: dict[str, Any]) -> dict[str, Any]:
        betas, advice = group["betas"], "They are the momentum of the threshold and the parameters: try (0.9, 0.9)."
        if not isinstance(betas, Sequence) or len(betas) != 2:
            refuse("betas", "two numbers", betas, advice)
        betas = tuple(check_number("betas", beta, at_least=0, below=1, advice=advice) for beta in betas)
        return {"lr": check_lr(group["lr"]), "betas": betas, "base_betas": betas}

    def _betas(self, group: dict[str, Any]) -> Sequence[float]:
        """The threshold's and the parameters'. Cycling schedulers mark a group, and take its first beta for Adam's."""
        betas: Sequence[float] = group["betas"]
        return (group.get("base_betas", self.defaults["betas"])[0], betas[0]) if "max_momentum" in group else betas

    def _dual_direction(self, slope: float) -> tuple[float, float]:
        beta = self._betas(self.param_groups[0])[0] if self._progress.steps else 0.0
        average = beta * self._progress.slope + (1 - beta) * slope
        if abs(average) <= _ROUNDING:
            return average, 0.0
        return average, math.copysign(1.0, average)

    def _directions(self, gradients: Gradients) -> Gradients:
        averages, state = {}, self.state if self._progress.steps else {}
        for group in self.param_groups:
            for parameter in group["params"]:
                gradient, average = gradients.get(parameter), state.get(parameter, {}).get("average")
                if average is not None and parameter.requires_grad:
                    gradient = torch.zeros_like(average) if gradient is None else gradient
                    averages[parameter] = gradient.lerp(average, self._betas(group)[1])
                elif gradient is not None:
                    averages[parameter] = gradient.clone()
        return averages

    def _remember(self, directions: Gradients) -> None:
        if not self._progress.steps:
            self.state.clear()
        for parameter, average in directions.items():
            self.state[parameter] = self._state_of(parameter, average)

    def _state_of(self, parameter: Tensor, direction: Tensor) -> dict[str, Tensor]:
        return {"average": direction}

    def _step_size(self, group: dict[str, Any], norm: float) -> float:
        # An average that has decayed through many zero gradients must not overflow single precision.
        return min(float(group["lr"]) / norm, torch.finfo(torch.float32).max)
