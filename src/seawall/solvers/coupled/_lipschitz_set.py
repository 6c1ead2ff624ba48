"""The set of `Marginal`: the ratios of linked atoms differ by no more than their distance allows."""

import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from torch import Tensor

from seawall._core import InputError
from seawall.risks.features import Marginal
from seawall.risks.sets import AmbiguitySet, Barriers, Base, Bound, Coupling, Tilt, towards_base
from seawall.solvers.coupled._coupled_set import CoupledSet
from seawall.solvers.coupled._laplacian import laplacian_solver

_MAX_ROWS_FOR_ALL_PAIRS, _USUAL_NEIGHBOURS = 300, 10  # all pairs grow with the square of the rows
_MAX_LINKS = 2_000_000  # each takes a few dozen numbers in a step
_ACCURACY = 1e-6  # of the conjugate gradients in a step. The next one mends what it leaves
_HESSIAN_ACCURACY = 1e-2  # the Hessian's error is the square of it
_FEW_DIMENSIONS = 3  # up to here the factor of a graph of neighbours stays sparse


class LipschitzSet(CoupledSet):
    """Each link is limited both ways, so its bound is shaped (2, links)."""

    def __init__(self, risk: Marginal, outer: AmbiguitySet, points: Tensor) -> None:
        super().__init__(outer)
        usual = len(points) if len(points) <= _MAX_ROWS_FOR_ALL_PAIRS else _USUAL_NEIGHBOURS
        count = min(risk.neighbours or usual, len(points) - 1)
        if count * len(points) > _MAX_LINKS:
            raise InputError(
                f"{len(points):,} distinct rows with {count:,} neighbours each are over Marginal's limit of "
                f"{_MAX_LINKS:,} ties. Lower neighbours, or fit a sample of the rows."
            )
        nearest = NearestNeighbors(n_neighbors=count).fit(points.cpu().numpy()).kneighbors(return_distance=False)
        pairs = np.sort([np.arange(len(points)).repeat(count), nearest.ravel()], axis=0)
        ends = np.array(np.divmod(np.unique(pairs[0] * len(points) + pairs[1]), len(points)))
        self._ends, self._size = torch.tensor(ends, device=points.device), len(points)
        distances = [(points[ends[0]] - points[ends[1]]).norm(dim=1) for ends in self._ends.split(1024, 1)]
        self._limits = risk.lipschitz * torch.cat(distances)
        self._has_few_dimensions = points.shape[1] <= _FEW_DIMENSIONS

    def link_differences(self, ratios: Tensor) -> Tensor:
        rises = ratios[self._ends[0]] - ratios[self._ends[1]]
        return torch.stack([rises, -rises])

    def link_transpose(self, duals: Tensor) -> Tensor:
        flows = duals[0] - duals[1]
        return flows.new_zeros(self._size).index_add_(0, self._ends[0], flows).index_add_(0, self._ends[1], -flows)

    def admit(self, ratios: Tensor, base: Base) -> tuple[Tensor, float]:
        ratios = self.outer.admit(ratios, base)[0]
        steepest = float((self.link_differences(ratios) / self._limits).max())
        return self.outer.admit(towards_base(ratios, 1 / max(steepest, 1.0)), base)

    def first_bounds(self, losses: Tensor, base: Base, tilt: Tilt, margin: float) -> tuple[float, dict[str, Bound]]:
        threshold, bounds = self.outer.first_bounds(losses, base, tilt, margin)
        slack = self._limits.repeat(2, 1)
        return threshold, bounds | {"links": Bound(slack, margin / slack.numel() / slack)}

    def barriers(self, bounds: dict[str, Bound], base: Base) -> Barriers:
        return self.outer.barriers(bounds, base)

    def coupled(self, stiffness: Tensor, bounds: dict[str, Bound], base: Tensor) -> Coupling:
        weights = (bounds["links"].dual / bounds["links"].slack).sum(0)
        arrays = (each.cpu().numpy() for each in (base.square() / stiffness, self._ends, weights))
        solve = laplacian_solver(*arrays, has_few_dimensions=self._has_few_dimensions)

        def columns_of(moves: Tensor) -> np.ndarray:
            return np.ascontiguousarray((base * moves).reshape(-1, len(base)).T.cpu().numpy())

        def times(moves: Tensor) -> Tensor:
            return torch.from_numpy(solve(columns_of(moves), _ACCURACY)[0]).to(base).T.reshape(moves.shape) * base

        def among(rows: Tensor) -> Tensor:
            columns = columns_of(rows)
            targets, solution, residual = map(torch.from_numpy, (columns, *solve(columns, _HESSIAN_ACCURACY)))
            # With the residual's term, an error of the solution counts only to second order.
            return (targets.T @ solution).addmm_(solution.T, residual).to(base)

        return Coupling(times, among)

    def relaxed(self, bounds: dict[str, Bound], base: Tensor) -> "LipschitzSet":
        duals = bounds["links"].dual
        return self._with_duals(self.link_transpose(duals) / base, float((duals[0] - duals[1]).abs() @ self._limits))
