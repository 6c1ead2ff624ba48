"""The first look at a step's gradients, which takes one wait for the device and one message."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from seawall.optim.passes import refuse_unequal_ranks
from seawall.optim.steepest.tensors import Layout, extremes, peak_of, products, to_floats

_EXACT_INTEGERS = 2**53  # in float64


class FirstLook(NamedTuple):
    largest: float  # of the entries' magnitudes; infinite if any is not finite
    fall: float  # the inner product with the last step


def first_look(gradients: Sequence[Tensor], last_steps: Sequence[Tensor], layout: Layout, step: int) -> FirstLook:
    """Also refuse ranks whose whole gradients or step numbers differ, since each will do a part of the others' work.

    ``last_steps`` is empty for a rule that keeps none.
    """
    shards = [place.shards for place in layout.places] or [None] * len(gradients)
    common = extremes(gradient for gradient, each in zip(gradients, shards, strict=True) if each is None)
    ends = extremes(gradient for gradient, each in zip(gradients, shards, strict=True) if each is not None)
    terms = products(layout.own(last_steps), layout.own(gradients)) if last_steps else []
    numbers, count = to_floats([*common, *ends, *terms]), len(common) + len(ends)
    checksum = hash((step, len(gradients), *numbers[: len(common)])) % _EXACT_INTEGERS
    peaks, falls, checksums = layout.ranks.each(peak_of(numbers[:count]), sum(numbers[count:]), checksum)
    if max(peaks) < math.inf and len(set(checksums)) > 1:
        refuse_unequal_ranks("DROSD")
    return FirstLook(max(peaks), sum(falls))
