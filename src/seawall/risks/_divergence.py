"""Risks that limit or charge for a divergence from the data's distribution."""

import math
from typing import Any, Self

from torch import Tensor

from seawall._core import InputError, check_number
from seawall.risks._calculus import check_conjugate_pair, derivative, is_built_in
from seawall.risks._risk import Risk
from seawall.risks.sets import MEAN_SET, AmbiguitySet, BallSet, Base, Normalised, PenalisedSet, Tilt, expect, normalise


def check_penalty(penalty: object) -> float:
    """Return ``penalty`` as a float if it is one."""
    advice = "It is in the units of the loss, and a smaller one is more robust: try penalty=1."
    return check_number("penalty", penalty, above=0, advice=advice)


class Divergence(Risk):
    """The base of risks that measure a distribution q from the data's p by ``D = sum p * generator(q / p)``.

    With ``radius`` the risk is the largest mean loss with ``D <= radius``. With ``penalty`` it is the largest
    mean loss less ``penalty * D``. Give exactly one. See Ben-Tal et al. (2013), "Robust Solutions of Optimization
    Problems Affected by Uncertain Probabilities".

    A subclass defines `generator` and `conjugate` with elementwise torch operations, and `max_ratio` if q / p is
    bounded. Autograd supplies the derivatives, unless `ratio` and `ratio_slope` are overridden for speed. Extra
    arguments of ``__init__`` are stored under their own names.

    Examples:
        >>> class Quadratic(Divergence):
        ...     def generator(self, ratio):
        ...         return (ratio - 1) ** 2 / 2
        ...
        ...     def conjugate(self, score):
        ...         return ((score + 1).relu() ** 2 - 1) / 2
        >>> round(Quadratic(penalty=1)([0.0, 1.0]).item(), 3)
        0.625
    """

    def __init__(self, *, radius: float | None = None, penalty: float | None = None) -> None:
        if (radius is None) == (penalty is None):
            raise InputError(
                f"{type(self).__name__} takes exactly one of radius and penalty, got "
                f"{'neither' if radius is None else 'both'}. Use radius=0.1 to bound the divergence, "
                "or penalty=1 to charge for it in the units of the loss."
            )
        advice = "It bounds the divergence, and a larger one is more robust: try radius=0.1."
        self.radius = None if radius is None else check_number("radius", radius, at_least=0, advice=advice)
        self.penalty = None if penalty is None else check_penalty(penalty)

    def generator(self, ratio: Tensor) -> Tensor:
        """psi(t): strictly convex, finite on [0, max_ratio], and least at psi(1) = 0."""
        raise NotImplementedError(f"{type(self).__name__} must define generator(ratio).")

    def conjugate(self, score: Tensor) -> Tensor:
        """psi*(s), the largest ``s * t - psi(t)`` over t in [0, max_ratio]. It must be finite for every s."""
        raise NotImplementedError(f"{type(self).__name__} must define conjugate(score).")

    @property
    def max_ratio(self) -> float:
        """The bound on q / p."""
        return math.inf

    def ratio(self, score: Tensor) -> Tensor:
        """The conjugate's derivative: q / p for a loss that lies ``score`` multipliers above the threshold."""
        return derivative(self.conjugate, score, order=1)

    def ratio_slope(self, score: Tensor) -> Tensor:
        """The conjugate's second derivative."""
        # Autograd gives 0 * inf far out, where the conjugate is a straight line.
        return derivative(self.conjugate, score, order=2).nan_to_num(nan=0.0, posinf=math.inf)

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed. A new radius replaces the penalty, and a new penalty the radius."""
        for given, other in (("radius", "penalty"), ("penalty", "radius")):
            if changes.get(given) is not None and other in self._arguments():
                changes.setdefault(other, None)
        return super().replace(**changes)

    def _generator_derivatives(self, ratio: Tensor) -> tuple[Tensor, Tensor]:
        """psi' and psi'', strictly inside the domain."""
        return derivative(self.generator, ratio, order=1), derivative(self.generator, ratio, order=2)

    def _quick_tilt(self, losses: Tensor, base: Base, most: float, spread: float) -> Tilt | None:
        """The worst case by a formula of this divergence's own, where there is one and it keeps its digits."""
        return None

    def _normalise(self, scores: Tensor, base: Base, start: float | None) -> Normalised:
        return normalise(self, scores, base, start)

    def _ambiguity(self) -> AmbiguitySet:
        if not hasattr(self, "penalty"):
            raise InputError(f"{type(self).__name__}.__init__ must call super().__init__(radius=..., penalty=...).")
        check_conjugate_pair(self)
        if self.penalty is not None:
            return PenalisedSet(self, self.penalty, keeps_digits=is_built_in(self))
        return BallSet(self, self.radius, keeps_digits=is_built_in(self)) if self.radius else MEAN_SET

    @property
    def _has_dual(self) -> bool:
        return self.penalty is not None

    def _excess(self, above: Tensor, base: Tensor | None) -> Tensor:
        assert self.penalty is not None
        return self.penalty * expect(self.conjugate(above / self.penalty), base)

    def _milder(self) -> str:
        return "Raise the penalty" if self.radius is None else "Lower the radius, or use penalty= in its place"
