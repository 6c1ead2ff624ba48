"""The inverse Hessian of L-BFGS, in the matrix form of Byrd, Nocedal and Schnabel (1994)."""

import math

import numpy as np
import torch
from torch import Tensor

from seawall.losses import EPS
from seawall.solvers.objective import Solve

_MEMORY = 20  # steps


class History:
    """The recent moves, each with the gradient's change. The newest pair takes the place of the oldest."""

    def __init__(self, parameters: Tensor) -> None:
        self._shape, self._pairs = parameters.shape, 0
        self._moves, self._changes = parameters.new_empty(2, _MEMORY, parameters.numel())
        self._products = parameters.new_zeros(_MEMORY, _MEMORY)  # of each move with the changes from its own on
        self._decrements: list[float] = []

    @property
    def steps(self) -> int:
        return len(self._decrements)

    def add(self, move: Tensor, change: Tensor, decrement: float) -> None:
        self._decrements.append(decrement)
        move, change, place = move.flatten(), change.flatten(), self._pairs % _MEMORY
        if float(move @ change) > EPS * decrement:
            self._moves[place], self._changes[place], self._products[place] = move, change, 0.0
            self._pairs += 1
            self._products[: self._pairs, place] = self._moves[: self._pairs] @ change

    def solve(self, targets: Tensor, precondition: Solve) -> Tensor:
        """The inverse Hessian times each row of ``targets``, which are flat parameters."""

        def preconditioned(rows: Tensor) -> Tensor:
            return torch.stack([precondition(row.view(self._shape)).flatten() for row in rows])

        if not self._pairs:
            return preconditioned(targets)
        used, newest = slice(self._pairs), (self._pairs - 1) % _MEMORY
        moves, changes, products = self._moves[used], self._changes[used], self._products[used, used]
        # At a unit diagonal the early, long moves cost the late ones no digits.
        units = products.diagonal().rsqrt()
        inverse = torch.linalg.inv_ex(products * units * units[:, None]).inverse * units * units[:, None]
        shares = targets @ moves.T @ inverse.T
        solved = preconditioned(torch.cat([targets - shares @ changes, changes[newest, None]]))
        curvature = float(products[newest, newest])
        solutions = solved[:-1].mul_(curvature / (float(solved[-1] @ changes[newest]) or curvature))
        return solutions.addmm_((shares * products.diagonal() - solutions @ changes.T) @ inverse, moves)

    def steps_to(self, goal: float) -> float:
        """How many more bring the decrement to ``goal``. A fitted line sees through the rise at each new smoothing."""
        later = self._decrements[self.steps // 4 :]
        if not min(*later, goal) > 0:
            return math.inf
        rise, last = np.polyfit(np.arange(1 - len(later), 1), np.log(later), 1)
        return float((math.log(goal) - last) / rise) if rise < 0 else math.inf
