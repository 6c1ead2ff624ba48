"""Spectral risks."""

import torch
from torch import Tensor

from seawall._core import InputError, check_choice, check_number, check_share
from seawall.risks import Risk, check_penalty
from seawall.risks.sets import AmbiguitySet
from seawall.risks.spectral._spectral_set import DIVERGENCES, SpectralSet

_FIRST_SHARE = 2.0**-20  # the slope of F up to here stands for its slope at 0


class Spectral(Risk):
    """The base of risks that weigh each loss by its rank, so that the size of an outlier cannot raise its weight.

    See Acerbi (2002), "Spectral measures of risk", and for the penalty Mehta, Roulet, Pillutla and Harchaoui (2024),
    "Distributionally Robust Optimization with Bias and Variance Reduction".

    A subclass defines `cumulative`, and stores extra arguments of ``__init__`` under their own names.

    Args:
        penalty: If given, the worst case also pays this for each unit of divergence, which makes it smooth.
        divergence: What the penalty charges for: "kl" or "chi2".

    Examples:
        >>> class Root(Spectral):
        ...     def cumulative(self, share):
        ...         return share.sqrt()
        >>> Root()([0.0, 0.0, 0.0, 1.0]).item()
        0.5
    """

    def __init__(self, *, penalty: float | None = None, divergence: str = "kl") -> None:
        self.penalty = None if penalty is None else check_penalty(penalty)
        self.divergence = check_choice("divergence", divergence, DIVERGENCES)

    def cumulative(self, share: Tensor) -> Tensor:
        """F(u): the weight of the worst ``share`` of the rows. It is concave, and rises from 0 at 0 to 1 at 1."""
        raise NotImplementedError(f"{type(self).__name__} must define cumulative(share).")

    def _ambiguity(self) -> AmbiguitySet:
        if not hasattr(self, "divergence"):
            raise InputError(f"{type(self).__name__}.__init__ must call super().__init__(penalty=..., divergence=...).")
        if not hasattr(self, "_steepest"):
            self._steepest: float = self._checked_slope()
        return SpectralSet(self.cumulative, self.penalty, self.divergence, self._steepest)

    def _checked_slope(self) -> float:
        """The largest ratio. An F that breaks its contract would make every value and proof silently wrong."""
        shares = torch.linspace(0, 1, 1025, dtype=torch.float64, device="cpu")
        weights, fault = self.cumulative(shares), None
        if not (isinstance(weights, Tensor) and weights.shape == shares.shape and weights.dtype == shares.dtype):
            fault = "return a tensor of its argument's shape and dtype"
        elif not (abs(float(weights[0])) < 1e-12 and abs(float(weights[-1]) - 1) < 1e-12):
            fault = f"be 0 at 0 and 1 at 1, got {float(weights[0]):g} and {float(weights[-1]):g}"
        elif not bool((weights.diff() > -1e-12).all() and (weights.diff(n=2) < 1e-12).all()):
            fault = "rise and be concave: it is the weight of the worst share of the rows, not of the best"
        if fault:
            raise InputError(f"{type(self).__name__} is not a valid spectrum: cumulative must {fault}.")
        return float(self.cumulative(shares.new_tensor([_FIRST_SHARE]))) / _FIRST_SHARE

    def __repr__(self) -> str:
        return super().__repr__().replace(", divergence='kl'", "")

    def _milder(self) -> str:
        return f"Use a flatter spectrum, or {'add a' if self.penalty is None else 'raise the'} penalty"


class Extremile(Spectral):
    """The expected largest of ``order`` losses drawn at random. No likelihood ratio exceeds ``order``.

    See Daouia, Gijbels and Stupfler (2019), "Extremiles: A New Perspective on Asymmetric Least Squares".

    Args:
        order: At least 1, which is the mean. It need not be whole.
        penalty: As in `Spectral`, and so is ``divergence``.

    Examples:
        >>> Extremile(order=2)([0.0, 1.0]).item()
        0.75
    """

    def __init__(self, *, order: float = 2.0, penalty: float | None = None, divergence: str = "kl") -> None:
        self.order = check_number("order", order, at_least=1, advice="1 is the mean, and a larger one more robust.")
        super().__init__(penalty=penalty, divergence=divergence)

    def cumulative(self, share: Tensor) -> Tensor:
        return (-share).log1p_().mul_(self.order).expm1_().neg_()

    def _milder(self) -> str:
        return "Lower the order"


class MeanCVaR(Spectral):
    """``mix * CVaR(tail) + (1 - mix) * Mean()``: it protects the tail, and every row keeps a weight of ``1 - mix``.

    Args:
        tail: The share of the data to protect.
        mix: The tail's share of the risk, from 0 to 1.
        penalty: As in `Spectral`, and so is ``divergence``.

    Examples:
        >>> MeanCVaR(tail=0.5, mix=0.5)([1.0, 2.0, 3.0, 4.0]).item()
        3.0
    """

    def __init__(
        self, *, tail: float = 0.1, mix: float = 0.5, penalty: float | None = None, divergence: str = "kl"
    ) -> None:
        self.tail = check_share("tail", tail)
        self.mix = check_number("mix", mix, at_least=0, at_most=1, advice="It is the tail's share of the risk.")
        super().__init__(penalty=penalty, divergence=divergence)

    def cumulative(self, share: Tensor) -> Tensor:
        return share.lerp((share / self.tail).clamp_(max=1), self.mix)

    def _milder(self) -> str:
        return "Lower mix, or raise tail"
