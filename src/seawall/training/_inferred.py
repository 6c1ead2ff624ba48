"""Subgroups without labels: in each class, the rows on which a shortcut misleads."""

import math
import warnings

import numpy as np
import torch
from torch import Tensor

from seawall._core import DataWarning, InputError
from seawall.subgroups import Membership

MIN_ROWS = 10  # of a subgroup: two for each fold
_UNSURE = 0.8  # the model is unsure of a row whose true class gets a lower probability
_ROUNDS = 10
_SHRINKAGE = 0.3  # of the mean variance, added in every direction, since there may be more features than rows


def infer_subgroups(features: Tensor, losses: Tensor, classes: np.ndarray) -> Membership:
    """The model is unsure of those rows, but also of merely hard ones. Only the former form a cluster."""
    if not classes.any():
        raise InputError("Subgroups are inferred only for classes. Put them in the batches, or give risk=Chi2(...).")
    codes, is_unsure = 2 * classes, losses > -math.log(_UNSURE)
    for rows in Membership.of(classes).members().values():
        if _are_enough(is_unsure[rows]):
            codes[rows] += _clustered(features[rows], is_unsure[rows]).numpy()
    if not (codes % 2).any():
        warnings.warn(
            "The model is about equally sure of all rows of each class, so refit_head only balances the classes. "
            "Give it more rows, and none that the model was trained on.",
            DataWarning,
            stacklevel=3,
        )
    return Membership.of(codes)


def _are_enough(members: Tensor) -> bool:
    return MIN_ROWS <= int(members.sum()) <= len(members) - MIN_ROWS


def _clustered(features: Tensor, members: Tensor) -> Tensor:
    """Fit a shrunk linear discriminant to the split, and split by it, in turn."""
    left, values, _ = torch.linalg.svd(features - features.mean(0), full_matrices=False)
    variances = values.square() / len(features)
    white = left * values / (variances + _SHRINKAGE * variances.sum() / features.shape[1]).sqrt().clamp(min=1e-150)
    for _ in range(_ROUNDS):
        share, inside, outside = float(members.double().mean()), white[members].mean(0), white[~members].mean(0)
        gap = inside - outside
        within = 1 - share * (1 - share) * float(gap @ gap)  # the variance along the gap, within the two parts
        found = (white - (inside + outside) / 2) @ gap > within * math.log((1 - share) / share)
        if not _are_enough(found):
            break
        members = found
    return members
