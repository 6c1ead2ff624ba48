"""Derivatives of a user's divergence, and a check that its two functions belong together."""

from collections.abc import Callable

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.risks.sets import Formulas

_checked: set[tuple[type, str]] = set()


def derivative(function: Callable[[Tensor], Tensor], at: Tensor, *, order: int) -> Tensor:
    """The elementwise derivative, also where the caller has turned autograd off."""
    with torch.inference_mode(False), torch.enable_grad():
        point = at.detach().clone().requires_grad_()
        value = function(point)
        for remaining in reversed(range(order)):
            if not value.requires_grad:
                return torch.zeros_like(at)
            (value,) = torch.autograd.grad(value.sum(), point, create_graph=remaining > 0, materialize_grads=True)
    return value.detach()


def is_built_in(divergence: Formulas) -> bool:
    return type(divergence).__module__.startswith("seawall.")


def check_conjugate_pair(divergence: Formulas) -> None:
    """Refuse a user's divergence that breaks its contract, since every value and proof would be silently wrong."""
    if is_built_in(divergence):
        return
    kind = type(divergence)
    key = (kind, repr(vars(divergence)))
    if key not in _checked:
        fault = _find_fault(divergence)
        if fault:
            raise InputError(f"{kind.__name__} is not a valid divergence: {fault}.")
        _checked.add(key)


def _find_fault(divergence: Formulas) -> str | None:
    scores = torch.tensor([0.0, -4.1, -1.7, -0.6, -0.1, 0.2, 0.7, 1.9, 4.3], dtype=torch.float64, device="cpu")
    ratios, conjugates = divergence.ratio(scores), divergence.conjugate(scores)
    if not bool((conjugates + ratios).isfinite().all()):
        return "conjugate and its derivative must be finite for every score"
    if not (abs(float(conjugates[0])) < 1e-9 and abs(float(ratios[0]) - 1) < 1e-9):
        return "conjugate must be 0 with slope 1 at 0. Add a multiple of (t - 1) to the generator to make it least at 1"
    if bool((ratios < 0).any()):
        return "conjugate must never fall, since a ratio cannot be negative. Make it flat where the ratio reaches 0"
    if bool((ratios > divergence.max_ratio * (1 + 1e-12)).any()):
        return "the slope of conjugate must not exceed max_ratio"
    if not bool(divergence.generator(scores.new_tensor([0.0, min(divergence.max_ratio, 1e6)])).isfinite().all()):
        return "generator must be finite from 0 to max_ratio. Use torch.xlogy for t log t, and define max_ratio if any"
    if not torch.allclose(divergence.generator(ratios) + conjugates, scores * ratios, rtol=1e-7, atol=1e-9):
        return "conjugate is not the conjugate of generator. At t = conjugate'(s) their sum must be s * t"
    return None
