"""The candidates of a search, and the order in which they are tried."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from seawall._core import check_number, time_is_up
from seawall.evaluation import Sample
from seawall.risks import Chi2, CVaR, Mean, Risk, WorstSubgroup

# So large against the losses that all subgroups weigh the same to five digits: plain subgroup balancing.
_BALANCING = 1e6
_WORTHWHILE = 0.998  # a weaker ridge is tried while the last one lowered the loss to this share


class Trial(NamedTuple):
    """One candidate's figures on the pooled held-out rows."""

    params: dict[str, Any]
    sample: Sample
    mean_loss: float
    protected_loss: float
    scores: np.ndarray  # out of fold: each class's log-probability, or the one raw score
    refit: dict[str, Any]  # the params for a fit to all rows
    models: Sequence[Any] = ()  # of the folds


Settings = dict[str, Any]
Evaluate = Callable[[Settings], Trial]


def default_risks(*, classifier: bool, subgroups: bool, protect: float, mean_loss: float) -> list[Risk]:
    """From the mildest to the strongest."""
    if subgroups:
        unit = float(f"{mean_loss:.1g}") or 1.0
        return [*(WorstSubgroup(penalty=float(f"{unit * f:.1g}")) for f in (_BALANCING, 1, 0.2)), WorstSubgroup()]
    if classifier:  # penalties only shrink a classifier towards the constant one, where balls reach it
        return [Chi2(penalty=penalty) for penalty in (5, 2, 1.2, 0.8, 0.5, 0.25, 0.1)]
    return [*(Chi2(radius=radius) for radius in (0.01, 0.06, 0.3, 1.5)), CVaR(tail=protect)]


def is_balancing(risk: Risk, loss: float) -> bool:
    return isinstance(risk, WorstSubgroup) and (risk.penalty or 0) > _BALANCING / 100 * loss


def in_words(risk: Risk, loss: float) -> str:
    """What a candidate protects. ``loss`` is the size of its losses."""
    if risk == Mean() or is_balancing(risk, loss):
        return "ordinary training" if risk == Mean() else "balanced subgroups"
    if type(risk) is WorstSubgroup:
        return "the worst subgroup" + (f", softened by {risk.penalty:g}" if risk.penalty else "")
    if type(risk) is CVaR:
        return f"the worst {100 * risk.tail:g}% of the rows"
    if type(risk) is Chi2:
        size = f"penalty {risk.penalty:g}" if risk.penalty else f"radius {risk.radius:g}"
        return f"more weight on hard rows ({size})"
    return repr(risk)


def run_trials(
    evaluate: Evaluate,
    ridges: list[Settings],
    looser: Callable[[Settings], Settings | None],
    risks: Callable[[float], Sequence[Risk]],
    budget: float,
    *,
    is_required: bool,
) -> tuple[list[Trial], int]:
    """The trials, and which is the ordinary model: the one that minimises the mean, at its best ridge.

    If a robust trial ``is_required``, there is one however little time is left.
    """
    trials: list[Trial] = []
    for ridge in ridges:
        if not (trials and time_is_up()):
            trials.append(evaluate({"risk": Mean(), **ridge}))
    while len(trials) > 1 and trials[-1].mean_loss < _WORTHWHILE * trials[-2].mean_loss:
        if not (weaker := looser(ridges[-1])) or time_is_up():
            break
        ridges = [*ridges, weaker]
        trials.append(evaluate({"risk": Mean(), **weaker}))
    ordinary_trials = len(trials)
    ordinary = min(range(len(trials)), key=lambda index: trials[index].mean_loss)
    # A robust fit rests on fewer rows, so it may want the next stronger ridge.
    for ridge in ridges[max(ordinary - 1, 0) : ordinary + 1]:
        for risk in risks(trials[ordinary].mean_loss):
            if not (is_required and len(trials) == ordinary_trials) and time_is_up():
                break
            trials.append(evaluate({"risk": risk, **ridge}))
            if trials[-1].mean_loss > trials[ordinary].mean_loss * (1 + 2 * budget):
                break  # stronger risks only cost more
    return trials, ordinary


def check_budget(budget: float | None) -> float | None:
    advice = "It is a fraction: use 0.1 to allow a mean loss 10% above the ordinary model's."
    return None if budget is None else check_number("max_mean_increase", budget, at_least=0, advice=advice)
