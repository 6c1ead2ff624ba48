"""Averaged weights, in place of a schedule."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from seawall._core import refuse
from seawall.optim.passes import copy_of_model, local
from seawall.optim.steepest._drosd import DROSD
from seawall.optim.tensors import working_dtype

_POWER = 8  # step t counts as t to this power, so the average spans about the last tenth of the run


def averaged_model(model: nn.Module, optimizer: DROSD) -> AveragedModel:
    """A copy of the model that holds the average of about the last tenth of the run. Evaluate and save that copy.

    This is the polynomial-decay averaging of Shamir and Zhang (2013). The copy can be used at any time, so the run
    needs no schedule and no fixed length. To resume, save and load its state dict too.

    Args:
        model: the model that is trained. If FSDP2 has sharded it, the copy is sharded alike.
        optimizer: the DROSD that trains it. Each of its steps updates the copy.

    Returns:
        A ``torch.optim.swa_utils.AveragedModel``, whose ``module`` is the copy. Half-precision weights are averaged in
        float32, and the copy holds them rounded.

    Examples:
        >>> model = nn.Linear(1, 1)
        >>> optimizer = DROSD(model)
        >>> average = averaged_model(model, optimizer)
        >>> model(torch.ones(1)).backward()
        >>> optimizer.step()
        >>> torch.equal(average.module.weight, model.weight)
        True
    """
    if not isinstance(optimizer, DROSD):
        refuse("optimizer", "a DROSD", type(optimizer).__name__, "For others, use torch.optim.swa_utils directly.")
    average = PolynomialAverage(model)
    optimizer.register_step_post_hook(lambda *_: average.update_parameters(model))
    return average


class PolynomialAverage(AveragedModel):
    """Half precision would round the late, small updates away, so each such tensor has a float32 buffer beside it."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__(nn.Module(), use_buffers=True)
        self.module = copy_of_model(model)
        for index, tensor in enumerate(_tensors(self.module)):
            if tensor.is_floating_point() and tensor.dtype != working_dtype(tensor.dtype):
                self.register_buffer(f"exact_{index}", tensor.detach().float())

    @torch.no_grad()
    def update_parameters(self, model: nn.Module) -> None:
        share = (_POWER + 1) / (int(self.n_averaged) + _POWER + 1)
        for index, (own, theirs) in enumerate(zip(_tensors(self.module), _tensors(model), strict=True)):
            average, exact = local(own), self._buffers.get(f"exact_{index}")
            present = local(theirs).to(average.device)
            if exact is not None:
                average.copy_(local(exact).lerp_(present.to(exact.dtype), share))
            elif average.is_floating_point():
                average.lerp_(present.to(average.dtype), share)
            else:
                average.copy_(present)
        self.n_averaged += 1

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any) -> None:
        """Version 0.2 saved no float32 buffers, so they start from its rounded average."""
        names = [name for name, _ in chain(self.module.named_parameters(), self.module.named_buffers())]
        for index, name in enumerate(names):
            rounded = state_dict.get(f"{prefix}module.{name}")
            if f"exact_{index}" in self._buffers and rounded is not None:
                state_dict.setdefault(f"{prefix}exact_{index}", rounded)
        super()._load_from_state_dict(state_dict, prefix, *arguments)


def _tensors(model: nn.Module) -> Iterator[Tensor]:
    return chain(model.parameters(), model.buffers())
