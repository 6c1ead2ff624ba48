"""What each kind of step costs, from which the route is chosen. A clock would make fits differ from run to run."""

import math
from typing import NamedTuple

from seawall.solvers.design import Design

# Measured on two cores, in the unit of `Design.pass_work`.
_FOR_EACH_SCORE, _FOR_EACH_PARAMETER = 1200, 2500
_FOR_EACH_STEP, _FOR_EACH_BLOCK = 5e7, 5e6


class Work(NamedTuple):
    """In evaluations of the objective and its gradient."""

    shared_gram: float  # forming and factoring one Gram matrix of the features
    hessian: float  # the same for the whole Hessian
    class_grams: float = math.inf  # and for a Gram matrix of each class, if there are several

    @staticmethod
    def of(design: Design, outputs: int) -> "Work":
        parameters, scores = outputs * design.width, (outputs + 1) * design.all_rows
        one = design.pass_work(outputs) + _FOR_EACH_SCORE * scores + _FOR_EACH_PARAMETER * parameters + _FOR_EACH_STEP
        gram, blocks = design.gram_work() + _FOR_EACH_BLOCK, outputs * (outputs + 1) / 2
        factoring = design.width**3 * (1 if outputs == 1 else 15)
        by_class = outputs * (gram + 3 * design.width**3) / one if outputs > 1 else math.inf
        return Work((gram + factoring) / one, (blocks * gram + parameters**3) / one, by_class)
