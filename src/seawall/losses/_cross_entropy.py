"""Cross-entropy from logits. A slope is a vector of class probabilities less the one-hot label."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from seawall.losses._loss import Average, Curvature, Loss, balanced


def cross_entropy(codes: Tensor, n_classes: int) -> Loss:
    """The loss for labels numbered from 0: one logit for two classes, and one for each class beyond that."""
    return Logistic(codes) if n_classes == 2 else Multinomial(codes, n_classes)


class Logistic(Loss):
    """Two classes, from the logit of the second. The targets are -1 and 1."""

    name, max_slope = "cross_entropy", 1.0

    def __init__(self, codes: Tensor) -> None:
        self.targets = 2 * codes.double() - 1

    def values(self, predictions: Tensor) -> Tensor:
        return logsigmoid(self.targets * predictions[0]).neg_()

    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        margins = self.targets * predictions
        wrong = (-margins).sigmoid_()
        curvature = margins.sigmoid_().mul_(wrong)
        return wrong.mul_(self.targets).neg_(), Curvature(curvature)

    def admit(self, slopes: Tensor, average: Average | None) -> Tensor:
        return balanced((self.targets * slopes).clamp_(-1, 0).mul_(self.targets), average)

    def tangent_gaps(self, predictions: Tensor, slopes: Tensor) -> Tensor:
        margins, wrong = self.targets * predictions[0], (self.targets * slopes[0]).neg_()
        return _entropy_terms(1 - wrong, logsigmoid(margins)).add_(_entropy_terms(wrong, logsigmoid(margins.neg_())))


class Multinomial(Loss):
    """Three classes or more. The targets are one-hot."""

    name, max_slope = "cross_entropy", 1.0

    def __init__(self, codes: Tensor, n_classes: int) -> None:
        self.outputs = n_classes
        self.targets = (torch.arange(n_classes, device=codes.device)[:, None] == codes).double()

    def values(self, predictions: Tensor) -> Tensor:
        return torch.where(self.targets > 0, predictions.log_softmax(0), 0.0).sum(0).neg_()

    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        shares = predictions.softmax(0)
        return shares - self.targets, Curvature(shares, ((shares.new_tensor(-1.0), shares),))

    def admit(self, slopes: Tensor, average: Average | None) -> Tensor:
        shares = (slopes + self.targets).clamp_(min=0)
        if average is None:
            return shares / shares.sum(0) - self.targets
        wanted = average(self.targets)
        shares[wanted == 0] = 0.0  # such as a class whose rows were all trimmed
        shares /= shares.sum(0)
        # Mix in the least amount of one fixed distribution that makes the class totals right.
        found = average(shares)
        kept = float(torch.where(found > wanted, wanted / found, 1.0).min())
        return kept * shares + (wanted - kept * found).clamp_(min=0)[:, None] - self.targets

    def tangent_gaps(self, predictions: Tensor, slopes: Tensor) -> Tensor:
        return _entropy_terms(slopes + self.targets, predictions.log_softmax(0)).sum(0)


def _entropy_terms(shares: Tensor, log_reference: Tensor) -> Tensor:
    return shares.clamp(min=torch.finfo(shares.dtype).tiny).log_().sub_(log_reference).mul_(shares)
