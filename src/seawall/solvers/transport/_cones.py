"""Second-order cones in an interior-point method, with the scaling of Nesterov and Todd.

Rooms and prices are shaped (cones, size), and each has a first entry no less than the norm of the others. So cones of
size 1 are linear inequalities.
"""

import math

import torch
from torch import Tensor

from seawall.risks.sets import Bound


def _mirrored(points: Tensor) -> Tensor:
    return torch.cat([points[:, :1], -points[:, 1:]], 1)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True)


def _determinant(points: Tensor) -> Tensor:
    rest = points[:, 1:].norm(dim=1, keepdim=True)
    return torch.mul(points[:, :1] - rest, points[:, :1] + rest)


def _product(first: Tensor, second: Tensor) -> Tensor:
    return torch.cat([_dot(first, second), first[:, :1] * second[:, 1:] + second[:, :1] * first[:, 1:]], 1)


def first_cones(room: Tensor, product: float) -> Bound:
    """Prices on the central path."""
    return Bound(room, product * _mirrored(room) / _determinant(room))


def within_cones(points: Tensor) -> Tensor:
    return torch.cat([points[:, :1].maximum(points[:, 1:].norm(dim=1, keepdim=True)), points[:, 1:]], 1)


def longest_step(points: Tensor, moves: Tensor) -> float:
    """The length at which the first point leaves its cone."""
    if points.shape[1] == 1:
        fastest = -float((moves / points).min())
    else:
        size, slope = _determinant(points), _dot(_mirrored(points), moves)
        fastest = float((((slope.square() - size * _determinant(moves)).clamp(min=0).sqrt() - slope) / size).max())
    return 1 / fastest if fastest > 0 else math.inf


class Cones:
    """Newton's equations at one iterate. The scaling W takes the prices to where its inverse takes the rooms."""

    def __init__(self, bound: Bound) -> None:
        self._prices = bound.price
        sizes = [_determinant(each).sqrt() for each in bound]
        room, price = bound.room / sizes[0], bound.price / sizes[1]
        self._axis = (room + _mirrored(price)) / (2 + 2 * _dot(room, price)).sqrt()
        self._scale = (sizes[0] / sizes[1]).sqrt()
        self._middle = self._turned(bound.price, self._axis) * self._scale

    def shrunk(self, moves: Tensor) -> Tensor:
        """W^-1 times the moves, which may have a further axis in front."""
        return self._turned(moves, _mirrored(self._axis)) / self._scale

    def aim(self, target: float, affine: Bound | None, length: float) -> Tensor:
        """The change of the prices if no room moves. ``affine`` is the last guess, whose second order is undone."""
        wish = torch.zeros_like(self._middle)
        wish[:, 0] = target
        if affine is not None:
            wish -= length * _product(self.shrunk(affine.room), self._turned(affine.price, self._axis) * self._scale)
        middle = self._middle
        first = _dot(_mirrored(middle), wish) / _determinant(middle)
        return self.shrunk(torch.cat([first, (wish[:, 1:] - first * middle[:, 1:]) / middle[:, :1]], 1)) - self._prices

    def follow(self, aimed: Tensor, moves: Tensor) -> Bound:
        return Bound(moves, aimed - self.shrunk(self.shrunk(moves)))

    @staticmethod
    def _turned(points: Tensor, axis: Tensor) -> Tensor:
        if axis.shape[1] == 1:
            return points
        first, along = points[..., :1], (points[..., 1:] * axis[:, 1:]).sum(-1, keepdim=True)
        rest = points[..., 1:] + (first + along / (1 + axis[:, :1])) * axis[:, 1:]
        return torch.cat([axis[:, :1] * first + along, rest], -1)
