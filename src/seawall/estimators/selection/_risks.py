"""The risks that a search tries, and their names in plain words."""

from seawall.estimators.selection._search import Trial
from seawall.risks import Chi2, CVaR, Mean, Risk, WorstSubgroup

# So large against the losses that all subgroups weigh the same to five digits: plain subgroup balancing.
_BALANCING = 1e6
_SUBGROUP_PENALTIES = (_BALANCING, 1, 0.2)  # as multiples of the ordinary model's mean loss
# A penalty only shrinks a classifier towards the constant one, where a ball reaches it. A radius has no unit.
_CLASSIFIER_PENALTIES = (5, 2, 1.2, 0.8, 0.5, 0.25, 0.1)
_REGRESSION_RADII = (0.01, 0.06, 0.3, 1.5)


def default_risks(protected: Risk, *, has_classes: bool, mean_loss: float) -> list[Risk]:
    """From the mildest to the strongest."""
    if protected._uses_subgroups:
        return [*(soft_worst_subgroup(factor * (mean_loss or 1.0)) for factor in _SUBGROUP_PENALTIES), protected]
    if has_classes:
        return [Chi2(penalty=penalty) for penalty in _CLASSIFIER_PENALTIES]
    return [*(Chi2(radius=radius) for radius in _REGRESSION_RADII), protected]


def soft_worst_subgroup(penalty: float) -> Risk:
    """Short enough to read, and yet so exact that the fit does not depend on the target's unit."""
    return WorstSubgroup(penalty=float(f"{penalty:.5g}"))


def is_balancing(risk: Risk, loss: float) -> bool:
    return isinstance(risk, WorstSubgroup) and (risk.penalty or 0) > _BALANCING / 100 * loss


def describe_trial(trial: Trial, protected: Risk) -> str:
    """A line of progress."""
    worst = float(trial.losses.worst_case(protected).value)
    settings = "".join(f", {name}={value:g}" for name, value in trial.params.items() if name != "risk")
    whom = f"{100 * protected.tail:g}%" if isinstance(protected, CVaR) else "subgroup"
    name = _in_words(trial.params["risk"], worst)
    return f"{name}{settings}: mean loss {trial.mean_loss:.4g}, of the worst {whom} {worst:.4g}"


def _in_words(risk: Risk, loss: float) -> str:
    if risk == Mean():
        return "ordinary training"
    if is_balancing(risk, loss):
        return "balanced subgroups"
    if type(risk) is WorstSubgroup:
        return f"the worst subgroup, softened by {risk.penalty:.2g}" if risk.penalty else "the worst subgroup"
    if type(risk) is CVaR:
        return f"the worst {100 * risk.tail:g}% of the rows"
    if type(risk) is Chi2:
        size = f"penalty {risk.penalty:g}" if risk.penalty else f"radius {risk.radius:g}"
        return f"more weight on hard rows ({size})"
    return repr(risk)
