"""Prediction sets from a network's logits."""

from typing import TYPE_CHECKING, Any

import numpy as np

from seawall._core import InputError, check_same_order
from seawall._core.scores import as_array, read_class_numbers, read_logits
from seawall.estimators.decisions._conformal import base_level, threshold_at
from seawall.subgroups import read_membership

if TYPE_CHECKING:
    from seawall.risks import Risk


def conformal_sets(
    new_logits: Any,
    *,
    logits: Any,
    targets: Any,
    level: float = 0.9,
    risk: "Risk | str | None" = None,
    subgroups: Any = None,
    new_subgroups: Any = None,
) -> np.ndarray:
    """The classes that are possible for each new row. They hold the true one with a probability of ``level``.

    This is split conformal prediction (Vovk, Gammerman and Shafer, 2005) on the probability of the true class.

    Args:
        new_logits: For the rows to predict, shaped (rows, classes), or (rows,) for the second of two classes.
        logits, targets: The same for rows that the model was not trained on, and their classes' numbers.
        level: The coverage.
        risk: Makes the coverage hold under a shift too, as in `conformal_threshold`.
        subgroups: Of the held-out rows. The coverage then holds in each subgroup.
        new_subgroups: Of the new rows. Without them every row gets the hardest subgroup's threshold, and larger sets.

    Returns:
        Booleans shaped (new rows, classes). The likeliest class is always among them.

    Examples:
        >>> held_out = torch.tensor([[2.0, 0.0, -9.0]] * 20)
        >>> conformal_sets(held_out[:1], logits=held_out, targets=[0] * 15 + [1] * 5)
        array([[ True,  True, False]])
    """
    check_same_order(logits=logits, targets=targets, subgroups=subgroups)
    check_same_order(new_logits=new_logits, new_subgroups=new_subgroups)
    held, new = (
        read_logits(name, as_array(name, each)) for name, each in (("logits", logits), ("new_logits", new_logits))
    )
    if new.shape[1] != held.shape[1]:
        raise InputError(f"logits has {held.shape[1]} classes and new_logits {new.shape[1]}. Give both from one model.")
    scores = -held[np.arange(len(held)), read_class_numbers(as_array("targets", targets), *held.shape)]
    base, needs_subgroups = base_level(level, risk)
    if subgroups is not None:
        limits = _limits_by_subgroup(scores, base, subgroups, new_subgroups, len(new))
    elif needs_subgroups or new_subgroups is not None:
        raise InputError("For coverage in each subgroup, give the held-out rows' subgroups as subgroups=.")
    else:
        limits = np.full(len(new), threshold_at(np.sort(scores), base))
    return np.asarray((-new <= limits[:, None]) | (new == new.max(1, keepdims=True)))


def _limits_by_subgroup(scores: np.ndarray, base: float, subgroups: Any, new_subgroups: Any, rows: int) -> np.ndarray:
    """The largest threshold of each new row's subgroups, or of all subgroups if the row's are not known."""
    held = read_membership(subgroups, len(scores))
    thresholds = {
        held.names[code]: threshold_at(np.sort(scores[own]), base, held.names[code])
        for code, own in held.members().items()
    }
    hardest, limits = max(thresholds.values()), np.full(rows, -np.inf)
    if new_subgroups is not None:
        new = read_membership(new_subgroups, rows)
        for code, own in new.members().items():
            limits[own] = np.maximum(limits[own], thresholds.get(new.names[code], hardest))
    return np.where(np.isneginf(limits), hardest, limits)
