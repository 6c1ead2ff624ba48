"""What every step rule is given, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from seawall._core import InputError, Value, check_choice, check_number, refuse
from seawall.optim.steepest._spread import Spread
from seawall.optim.tensors import NORMS, Geometry, Layout

# The numbers that a rule carries from step to step.
Memory = dict[str, float]


@dataclass(frozen=True)
class Evidence:
    """What is known of the gradient at one step, one tensor for each parameter."""

    mean: Sequence[Tensor]
    spread: Sequence[Tensor]  # in the form of the rule's Spread; empty if it has none
    geometry: Geometry
    step: int

    @property
    def layout(self) -> Layout:
        return self.geometry.layout


@dataclass(frozen=True)
class Descent:
    """A direction Z of dual norm 1, the slope S along it, and the part of S that the rule puts down to noise."""

    direction: list[Tensor]
    norm: float
    noise: float | None = None

    @property
    def signal(self) -> float:
        """(S - C)_+."""
        return max(self.norm - (self.noise or 0.0), 0.0)


class StepRule(Value):
    """The base of DROSD's rules (Hu 2025). It is public for annotations and ``isinstance``, not for subclassing.

    A rule picks a direction Z, then a length c: its unit length over the curvature. The step is -c Z.

    Examples:
        >>> WassersteinPenalty().replace(kappa=2.0)
        WassersteinPenalty(kappa=2.0, p=2.0)
    """

    _norms: ClassVar[tuple[str, ...]] = NORMS  # the first is the default
    _curvature_name: ClassVar[str] = "kappa"

    @property
    def _curvature(self) -> float | None:
        """The given curvature, or None if it is to be measured."""
        value: float | None = getattr(self, self._curvature_name)
        return value

    @property
    def _exponent(self) -> float:
        """The power of S that the unit length goes with."""
        return 1.0

    def _spread(self) -> Spread | None:
        """What the rule needs to know of the micro-batches besides their mean."""
        return None

    def _first_memory(self) -> Memory:
        return {}

    def _descent(self, evidence: Evidence) -> Descent:
        direction = evidence.geometry.direction(evidence.mean)
        return Descent(direction, evidence.layout.inner(direction, evidence.mean))

    def _unit_length(self, descent: Descent, memory: Memory) -> float:
        """The length at a curvature of 1. It is called once a step, and may update ``memory``."""
        return descent.signal

    def _value(self, descent: Descent, curvature: float, length: float) -> float:
        """The objective of the rule's subproblem at a step of this length."""
        return length * (curvature * length / 2 - descent.signal)

    def _report(self, descent: Descent, curvature: float, travelled: float | None, memory: Memory) -> dict[str, float]:
        """The rule's own diagnostics. ``travelled`` is None if the step was not a multiple of the direction."""
        return {"curvature": curvature}

    def _resolve_norm(self, norm: str | None) -> str:
        if norm is not None and check_choice("norm", norm, NORMS) not in self._norms:
            refuse("norm", f"'l2' for {type(self).__name__}, which is Euclidean", norm, "Leave norm at None.")
        return norm or self._norms[0]

    def _given_curvature(self) -> float:
        if self._curvature is None:
            raise InputError(
                f"{self!r} has no {self._curvature_name}, and gradients at one point cannot measure it. "
                f"Give {self._curvature_name}=..., use FixedLength, or train with DROSD."
            )
        return self._curvature


def check_rule(rule: object) -> StepRule:
    """Return ``rule`` if it is a step rule."""
    if not isinstance(rule, StepRule):
        refuse("rule", "a step rule", rule, "Use, for example, WassersteinPenalty() or FixedLength(0.02).")
    return rule


def check_curvature(name: str, value: float | None) -> float | None:
    """Return ``value`` if it is a positive number or None."""
    return None if value is None else check_number(name, value, above=0, advice="Leave it at None to have it measured.")
