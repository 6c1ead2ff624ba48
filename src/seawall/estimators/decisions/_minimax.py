"""The weights of subgroups under which the best decisions have the least worst error rate.

If subgroup j, of n_j rows, weighs w_j, the best class for a row is the k with the largest

    p_k * sum_j P(the row is in j | it is of class k) * w_j / n_j.

Those chances are the *exposures*. A subgroup's error rate is known only up to its sampling error, so the weights
minimise the expected worst rate: each is the chance that its subgroup is the worst.
"""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import log_softmax, ndtri_exp, softmax

from seawall.subgroups import Membership

# Chosen on the tuning tables of benchmarks/subgroups and on synthetic ones. Halving or doubling one changes little.
_ROUNDS, _STEP = 120, 3.0
_SOFTNESS = 0.2  # of the decisions while the weights are sought, in logits
_TRUSTED_ROWS = 300  # at this size, a subgroup's errors count half from its labels and half from the probabilities
_NOISE = 0.7  # of a subgroup's error rate, in standard errors
_REGROWTH = 1.1  # of the step in each round, after it was halved


def minimax_costs(
    log_p: np.ndarray, y: np.ndarray, weights: np.ndarray, members: Membership, exposures: Any
) -> np.ndarray:
    """Each subgroup's w_j / n_j, or 0 if it has no weight.

    ``exposures`` is sparse, with a row for each row and class, and a column for each subgroup.
    """
    (rows, classes), sizes = log_p.shape, members.totals(weights)
    live = np.flatnonzero(sizes)
    exposures, sizes = scipy.sparse.csr_array(exposures[:, live]), sizes[live]
    counts = sizes**2 / members.totals(weights**2)[live]
    expected, own = np.exp(log_p) * weights[:, None], (np.arange(rows), y)
    expected_sizes = exposures.T @ expected.ravel() + 1e-300
    class_sizes, class_expected = np.bincount(y, weights, classes) + 1e-300, expected.sum(0) + 1e-300
    class_shares = np.array([members.totals(weights * (y == k))[live] for k in range(classes)]) / sizes

    def error_rates(costs: np.ndarray) -> np.ndarray:
        tilts = np.log(exposures @ costs + 1e-300).reshape(rows, classes)
        missed = 1 - softmax(np.asfortranarray((log_p + tilts) / _SOFTNESS), axis=1)  # far quicker by columns
        observed, predicted = missed[own] * weights, missed * expected
        # What the probabilities get wrong of a whole class, they get wrong of its subgroups too.
        bias = np.bincount(y, observed, classes) / class_sizes - predicted.sum(0) / class_expected
        modelled = exposures.T @ predicted.ravel() / expected_sizes + bias @ class_shares
        return np.asarray(
            modelled + counts / (counts + _TRUSTED_ROWS) * (members.totals(observed)[live] / sizes - modelled)
        )

    log_w, total = np.full(len(live), -np.log(len(live))), np.zeros(len(live))
    step, last = _STEP, np.zeros(len(live))
    for done in range(_ROUNDS):
        rates = error_rates(np.exp(log_w) / sizes)
        worst = np.clip(np.exp(log_w) @ rates, 0.01, 0.5)
        noise = _NOISE * np.sqrt(worst * (1 - worst) / counts)
        gains = rates - noise * ndtri_exp(np.minimum(log_w, -1e-3))
        gains -= np.exp(log_w) @ gains
        # A weak model's decisions flip all at once, and a long step would swing between two extremes for ever.
        overshot = np.exp(log_w) @ (gains * last) < -0.5 * np.exp(log_w) @ last**2
        step = step / 2 if overshot else min(_REGROWTH * step, _STEP)
        last = gains
        log_w = log_softmax(log_w + step / (1 + step * noise) * gains)
        if done >= _ROUNDS // 2:  # the later half's average, since single rounds swing
            total += log_w
    costs = np.zeros(len(members.names))
    costs[live] = np.maximum(softmax(total / (_ROUNDS - _ROUNDS // 2)), 1e-200) * sizes.sum() / sizes
    return costs
