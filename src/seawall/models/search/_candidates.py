"""The candidates of a search, and the rule that chooses among them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from seawall.evaluation import Gain, Sample, paired_gain
from seawall.risks import Chi2, CVaR, Mean, Risk, WorstSubgroup

# So large against the losses that all subgroups weigh the same to five digits: plain subgroup balancing.
_BALANCING = 1e6
_RIDGE_FACTORS = (1000, 30, 1)


class Trial(NamedTuple):
    """One candidate's figures on the pooled held-out rows."""

    params: dict[str, Any]
    sample: Sample
    mean_loss: float
    protected_loss: float
    rounds: float | None  # of boosting, averaged over the folds


Evaluate = Callable[[dict[str, Any]], Trial]


def default_risks(*, classifier: bool, subgroups: bool, protect: float, mean_loss: float) -> list[Risk]:
    """From the mildest to the strongest."""
    if subgroups:
        unit = float(f"{mean_loss:.1g}") or 1.0
        return [*(WorstSubgroup(penalty=float(f"{unit * f:.1g}")) for f in (_BALANCING, 1, 0.2)), WorstSubgroup()]
    if classifier:  # penalties only shrink a classifier towards the constant one, where balls reach it
        return [Chi2(penalty=penalty) for penalty in (5, 2, 1.2, 0.8, 0.5, 0.25, 0.1)]
    return [*(Chi2(radius=radius) for radius in (0.01, 0.06, 0.3, 1.5)), CVaR(tail=protect)]


def is_balancing(trial: Trial) -> bool:
    risk = trial.params["risk"]
    return isinstance(risk, WorstSubgroup) and (risk.penalty or 0) > _BALANCING / 100 * trial.protected_loss


def ridge_path(l2: float) -> list[float]:
    """From the strongest ridge down to the estimator's own."""
    return sorted({float(f"{(l2 or 1e-4) * factor:.12g}") for factor in _RIDGE_FACTORS} | {l2}, reverse=True)


def run_trials(
    evaluate: Evaluate, ridges: Sequence[dict[str, float]], risks: Callable[[float], Sequence[Risk]], budget: float
) -> tuple[list[Trial], int]:
    """The trials, and which is the ordinary model: the one that minimises the mean, at its best ridge."""
    trials = [evaluate({"risk": Mean(), **ridge}) for ridge in ridges]
    ordinary = min(range(len(trials)), key=lambda index: trials[index].mean_loss)
    # A robust fit rests on fewer rows, so it may want the next stronger ridge.
    for ridge in ridges[max(ordinary - 1, 0) : ordinary + 1]:
        for risk in risks(trials[ordinary].mean_loss):
            trials.append(evaluate({"risk": risk, **ridge}))
            if trials[-1].mean_loss > trials[ordinary].mean_loss * (1 + 2 * budget):
                break  # stronger risks only cost more
    return trials, ordinary


def within_budget(trial: Trial, ordinary: Trial, budget: float) -> bool:
    return math.isinf(budget) or trial.mean_loss <= ordinary.mean_loss * (1 + budget)


def gains_over(ordinary: Trial, trials: Sequence[Trial], protected: Risk) -> list[Gain]:
    return [paired_gain(ordinary.sample, trial.sample, protected) for trial in trials]


def choose(trials: Sequence[Trial], gains: Sequence[Gain], ordinary: int, budget: float) -> int:
    """The best robust candidate that is within the budget and ahead by more than noise, or else the ordinary one."""
    ahead = [
        index
        for index, (trial, gain) in enumerate(zip(trials, gains, strict=True))
        if trial.params["risk"] != Mean()
        and within_budget(trial, trials[ordinary], budget)
        and gain.value > 0
        and gain.beyond_noise
    ]
    return min(ahead, key=lambda index: trials[index].protected_loss, default=ordinary)
