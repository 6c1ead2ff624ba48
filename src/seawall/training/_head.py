"""Refitting a network's last layer on held-out rows."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from seawall._core import CollapseWarning, InputError
from seawall.losses import Loss, Squared, cross_entropy
from seawall.penalties import Ridge
from seawall.risks import Risk, WorstSubgroup, check_risk, worst_case_among
from seawall.risks.sets import SubgroupRows
from seawall.solvers import Fit, fit_linear
from seawall.subgroups import Membership
from seawall.training._head_rows import HeadRows, read_head_rows
from seawall.training._inferred import MIN_ROWS, infer_subgroups

_RIDGES = tuple(10 ** (-half / 2) for half in range(-2, 9))  # from 10 down to 1e-4
_FOLDS = 5
_PATIENCE = 2  # weaker ridges that are tried after the best one
_FOLD_TOL, _FINAL_TOL = 1e-3, 1e-8  # a fold's fit only has to rank the ridges
_MAX_ITER = 200
_DEFAULT_PENALTY = 0.1  # in the loss's unit. It keeps one unlucky subgroup from deciding alone
_VARIANCE_FLOOR = 0.1  # of the features' mean variance, added to each: a unit that hardly ever fires stays small
_CONSTANT_RANGE = 1e-3  # predictions that span less, in logits or in spreads of the target, are a collapse


class Refit(NamedTuple):
    """What `refit_head` did.

    Attributes:
        risk: The risk that was fitted.
        l2: The ridge that cross-validation chose, on standardised features.
        objective: The risk and the ridge's term, on the rows that were given.
        gap: The objective is proved to lie within this of the optimum.
        before: The old head's risk on those rows.
        after: The new head's, by cross-validation.
    """

    risk: Risk
    l2: float
    objective: float
    gap: float
    before: float
    after: float


def refit_head(
    model: nn.Module,
    batches: Iterable[Sequence[Any]],
    *,
    head: nn.Module | str | None = None,
    risk: Risk | None = None,
) -> Refit:
    """Refit the last linear layer in place, for the worst subgroup of held-out rows (after Kirichenko et al., 2023).

    A network that leans on a shortcut has mostly learnt the real features too, and only its last layer ignores them.
    The fit is certified, and its ridge is chosen by cross-validation. Nothing else in the model changes.
    See Kirichenko, Izmailov and Wilson, "Last Layer Re-Training is Sufficient for Robustness to Spurious Correlations".

    Args:
        model: It must return its head's output, or for classes that as probabilities. It is run in evaluation mode.
            Whole targets from 0 are classes, under the cross-entropy. Others are a quantity, under the squared error.
        batches: Of ``(inputs, targets, subgroups)`` that the model was not trained on. ``inputs`` is a tensor, or a
            tuple or dict of the model's arguments. Given ``(inputs, targets)``, each class is split into the rows
            that resemble those which the model is unsure of, and the others.
        head: The layer, or its name. By default the last `nn.Linear` that the model calls.
        risk: By default a slightly softened `WorstSubgroup`.

    Returns:
        The risk and the ridge that were fitted, the duality gap, and the risk before and after.

    Examples:
        >>> inputs = torch.linspace(-1, 1, 100)[:, None]
        >>> model, targets = nn.Linear(1, 2), (inputs[:, 0] > 0).long()
        >>> refit = refit_head(model, [(inputs, targets, targets)])
        >>> torch.equal(model(inputs).argmax(1), targets)
        True
    """
    if risk is not None and check_risk(risk)._needs_features:
        raise InputError(
            f"refit_head takes a risk of the losses, got {risk!r}. Use a linear estimator on the features."
        )
    rows = read_head_rows(model, batches, head)
    _check_own_weights(model, rows.head)
    loss, classes, unit = _loss_of(rows)
    risk = risk or WorstSubgroup(penalty=_DEFAULT_PENALTY * unit)
    old_losses = loss.values(_old_predictions(rows, loss))
    subgroups = None
    if risk._uses_subgroups:
        subgroups = rows.subgroups or infer_subgroups(rows.features, old_losses, classes)

    has_bias = rows.head.bias is not None
    centre, scale = _centre_and_scale(rows.features, has_bias=has_bias)
    problem = _Problem(((rows.features - centre) / scale).numpy(), loss, risk, subgroups, has_bias)
    after, l2 = min(problem.cross_validated(classes))
    fit = problem.fit(np.ones(len(classes), bool), l2, _FINAL_TOL)
    if fit.prediction_range < _CONSTANT_RANGE * math.sqrt(unit):
        message = f"The refitted head predicts the same for every row under {risk!r}. {risk._milder()}."
        warnings.warn(message, CollapseWarning, stacklevel=2)
    weight = fit.coefficients / scale
    _write(rows.head, weight, fit.intercepts - weight @ centre)
    return Refit(risk, l2, fit.objective, fit.gap, problem.risk_of(old_losses), after)


def _centre_and_scale(features: Tensor, *, has_bias: bool) -> tuple[Tensor, Tensor]:
    """What standardises each feature. A head without a bias cannot undo a centring."""
    centre = features.mean(0) if has_bias else torch.zeros_like(features[0])
    variances = (features - centre).square().mean(0)
    return centre, (variances + _VARIANCE_FLOOR * variances.mean()).sqrt().clamp(min=1e-100)


@dataclass(frozen=True)
class _Problem:
    features: np.ndarray
    loss: Loss
    risk: Risk
    subgroups: Membership | None
    intercept: bool

    def risk_of(self, losses: Tensor) -> float:
        return float(worst_case_among(self.risk, losses, None, self.subgroups).value)

    def fit(self, rows: np.ndarray, l2: float, tol: float, start: Fit | None = None) -> Fit:
        labels = None if self.subgroups is None else SubgroupRows.of(self.subgroups[rows])
        return fit_linear(
            self.features[rows],
            self.loss.take(torch.from_numpy(rows)),
            self.risk,
            base=None,
            labels=labels,
            penalty=Ridge(l2),
            intercept=self.intercept,
            tol=tol,
            max_iter=_MAX_ITER,
            device=torch.device("cpu"),
            start=None if start is None else (start.coefficients, start.intercepts),
        )

    def cross_validated(self, classes: np.ndarray) -> Iterator[tuple[float, float]]:
        """The held-out risk of ever weaker ridges, until it has stopped falling."""
        order = np.lexsort([classes, classes if self.subgroups is None else self.subgroups.codes])
        folds = order.argsort() % _FOLDS
        fits: dict[int, Fit] = {}
        risks = []
        predictions = torch.zeros(self.loss.outputs, len(folds), dtype=torch.float64, device="cpu")
        for l2 in _RIDGES:
            for fold in range(_FOLDS):
                fit = fits[fold] = self.fit(folds != fold, l2, _FOLD_TOL, fits.get(fold))
                held = torch.from_numpy(self.features[folds == fold])
                predictions[:, folds == fold] = fit.coefficients @ held.T + fit.intercepts[:, None]
            risks.append(self.risk_of(self.loss.values(predictions)))
            yield risks[-1], l2
            if len(risks) - 1 - np.argmin(risks) >= _PATIENCE:
                return


def _loss_of(rows: HeadRows) -> tuple[Loss, np.ndarray, float]:
    """The loss, each row's class (0 in a regression), and the loss's unit."""
    targets, count = rows.targets, max(rows.head.out_features, 2)
    if len(targets) < MIN_ROWS:
        raise InputError(f"refit_head needs at least {MIN_ROWS} rows, got {len(targets)}. Hold more rows out.")
    codes = targets.long().clamp(0, count - 1)
    if not torch.equal(codes.double(), targets):
        if rows.head.out_features == 1:
            _check_quantity(rows, Squared(targets))
            return Squared(targets), np.zeros(len(targets), int), float(targets.var()) or 1.0
        raise InputError(
            f"The head has {count} outputs, so the targets must be classes from 0 to {count - 1}, "
            f"got {targets[codes != targets][0].item():g}. A regression needs a head with one output."
        )
    sizes = codes.bincount(minlength=count)
    if sizes.min() < 2:
        raise InputError(
            f"Class {int(sizes.argmin())} has {int(sizes.min())} held-out rows, so the new head would never predict "
            "it. Hold out several rows of every class."
        )
    return cross_entropy(codes, count), codes.numpy(), 1.0


def _check_quantity(rows: HeadRows, loss: Squared) -> None:
    if rows.gives_probabilities:
        raise InputError(
            "The targets are no classes, and the model squashes its head's output. Give classes 0 and 1, or pass the "
            "part of the model that ends in the head, with targets on its scale."
        )
    outputs = _old_predictions(rows, loss)
    are_shares = bool(((loss.targets >= 0) & (loss.targets <= 1)).all())
    if are_shares and 2 * loss.values(outputs.sigmoid()).mean() < min(loss.values(outputs).mean(), loss.targets.var()):
        raise InputError("The head seems to give logits, and the targets are soft labels. Round them to 0 and 1.")


def _old_predictions(rows: HeadRows, loss: Loss) -> Tensor:
    """Two logits count as their difference."""
    outputs = rows.head.weight.detach().cpu().double() @ rows.features.T
    if rows.head.bias is not None:
        outputs += rows.head.bias.detach().cpu().double()[:, None]
    return outputs if len(outputs) == loss.outputs else outputs.diff(dim=0)


def _check_own_weights(model: nn.Module, head: nn.Linear) -> None:
    uses = sum(each is head.weight for _, each in model.named_parameters(remove_duplicate=False))
    if uses > 1 or not isinstance(head.weight, nn.Parameter):
        raise InputError(
            "The head's weight is tied to another layer or computed from other tensors, so it cannot be replaced "
            "alone. Give the head a weight of its own first."
        )


@torch.no_grad()
def _write(head: nn.Linear, weight: Tensor, bias: Tensor) -> None:
    for parameter, value in ((head.weight, weight), (head.bias, bias)):
        if parameter is not None:  # two classes were fitted as one logit
            parameter.copy_(value if len(value) == len(parameter) else torch.cat([-value, value]) / 2)
