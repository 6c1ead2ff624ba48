"""The first look at a step's gradients, which takes one wait for the device and one message."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from seawall.optim.passes import refuse_unequal_ranks
from seawall.optim.steepest.tensors import Layout, extremes, joined, peak_of, runs_of, to_floats

_EXACT_INTEGERS = 2**53  # in float64
_JOINED = 2**18  # entries


class FirstLook(NamedTuple):
    largest: float  # of the entries' magnitudes; infinite if any is not finite
    fall: float  # the inner product with the last step
    promise: float  # that of the last step with the averaged gradient that it followed


def first_look(
    gradients: Sequence[Tensor], last_steps: Sequence[Tensor], averages: Sequence[Tensor], layout: Layout, step: int
) -> FirstLook:
    """Also refuse ranks whose whole gradients or step numbers differ, since each will do a part of the others' work.

    ``last_steps`` is empty for a rule that keeps none, and ``averages`` where the promise is not needed.
    """
    shards = [place.shards for place in layout.places] or [None] * len(gradients)
    wholes = [gradient for gradient, each in zip(gradients, shards, strict=True) if each is None]
    common = extremes(joined(wholes[run]) for run in runs_of(wholes, _JOINED))
    ends = extremes(gradient for gradient, each in zip(gradients, shards, strict=True) if each is not None)
    falls, promises = [], []
    if last_steps:
        steps, own, own_averages = layout.own(last_steps), layout.own(gradients), averages and layout.own(averages)
        for run in runs_of(steps, _JOINED):
            last = joined(steps[run])
            falls.append(torch.dot(last, joined(own[run])))
            promises += [torch.dot(last, joined(own_averages[run]))] if averages else []
    numbers, count = to_floats([*common, *ends, *falls, *promises]), len(common) + len(ends)
    checksum = hash((step, len(gradients), *numbers[: len(common)])) % _EXACT_INTEGERS
    sums = sum(numbers[count : count + len(falls)]), sum(numbers[count + len(falls) :])
    peaks, all_falls, all_promises, checksums = layout.ranks.each(peak_of(numbers[:count]), *sums, checksum)
    if max(peaks) < math.inf and len(set(checksums)) > 1:
        refuse_unequal_ranks("DROSD")
    return FirstLook(max(peaks), sum(all_falls), sum(all_promises))
