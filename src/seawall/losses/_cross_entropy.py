"""Cross-entropy from logits. A slope is a vector of class probabilities less the one-hot label."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from seawall.losses._loss import Curvature, Loss


def cross_entropy(codes: Tensor, n_classes: int) -> Loss:
    """The loss for labels numbered from 0: one logit for two classes, and one for each class beyond that."""
    return Logistic(codes) if n_classes == 2 else Multinomial(codes, n_classes)


class Logistic(Loss):
    """Two classes, from the logit of the second."""

    def __init__(self, codes: Tensor) -> None:
        self.signs = 2 * codes.double() - 1

    def values(self, predictions: Tensor) -> Tensor:
        return logsigmoid(self.signs * predictions[0]).neg_()

    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        margins = self.signs * predictions
        wrong = (-margins).sigmoid_()
        return -self.signs * wrong, Curvature(wrong * margins.sigmoid())

    def admit(self, slopes: Tensor, probabilities: Tensor | None) -> Tensor:
        wrong = (-self.signs * slopes).clamp_(0, 1)
        if probabilities is not None:
            # Shrink the errors of the class that has more of them.
            second = self.signs > 0
            of_first, of_second = (float((wrong * probabilities * rows).sum()) for rows in (~second, second))
            if of_first != of_second:
                heavier = second if of_second > of_first else ~second
                wrong = torch.where(heavier, wrong * (min(of_first, of_second) / max(of_first, of_second)), wrong)
        return -self.signs * wrong

    def tangent_gaps(self, predictions: Tensor, slopes: Tensor) -> Tensor:
        margins, wrong = self.signs * predictions[0], -self.signs * slopes[0]
        return _entropy_terms(wrong, logsigmoid(-margins)) + _entropy_terms(1 - wrong, logsigmoid(margins))


class Multinomial(Loss):
    """Three classes or more."""

    def __init__(self, codes: Tensor, n_classes: int) -> None:
        self.outputs = n_classes
        self.codes = codes.long()[None]
        self.one_hot = (torch.arange(n_classes, device=codes.device)[:, None] == self.codes).double()

    def values(self, predictions: Tensor) -> Tensor:
        return predictions.log_softmax(0).gather(0, self.codes)[0].neg()

    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        shares = predictions.softmax(0)
        return shares - self.one_hot, Curvature(shares, ((shares.new_tensor(-1.0), shares),))

    def admit(self, slopes: Tensor, probabilities: Tensor | None) -> Tensor:
        shares = (slopes + self.one_hot).clamp_(min=0)
        shares /= shares.sum(0)
        if probabilities is not None:
            # Mix in the least amount of one fixed distribution that makes the class totals right.
            wanted, found = self.one_hot @ probabilities, shares @ probabilities
            kept = float(torch.where(found > wanted, wanted / found, 1.0).min())
            shares = kept * shares + (wanted - kept * found).clamp_(min=0)[:, None]
        return shares - self.one_hot

    def tangent_gaps(self, predictions: Tensor, slopes: Tensor) -> Tensor:
        return _entropy_terms(slopes + self.one_hot, predictions.log_softmax(0)).sum(0)


def _entropy_terms(shares: Tensor, log_reference: Tensor) -> Tensor:
    return shares * (shares.clamp(min=torch.finfo(shares.dtype).tiny).log_() - log_reference)
