"""The largest of a few straight lines, for many items at once, in an interior-point method.

Each line has a share (the bound's room), and the shares of an item sum to 1. A line's price is how far it lies below
the item's level. Everything is shaped (lines, items).
"""

import torch
from torch import Tensor

from seawall.risks.sets import Bound


def first_pieces(values: Tensor, margin: float) -> Bound:
    return Bound(torch.full_like(values, 1 / len(values)), values.amax(0) - values + margin)


class Pieces:
    """Newton's equations at one iterate. ``compliance`` bounds how fast a share may change with its line's value."""

    def __init__(self, bound: Bound, values: Tensor, compliance: Tensor | None = None) -> None:
        self.shares, self._prices, self._compliance = *bound, compliance
        self._resistance = self._prices if compliance is None else self._prices + compliance * self.shares
        self._rates = self.shares / self._resistance
        self._votes = self._rates / self._rates.sum(0)
        self._drift = self._off_level(values + self._prices)

    def slope(self, slopes: Tensor) -> Tensor:
        """The items' slopes in a variable, from the lines'."""
        return (self.shares * slopes).sum(0)

    def bend(self, slopes: Tensor, others: Tensor) -> Tensor:
        """The items' second derivatives in two variables."""
        first = self._off_level(slopes)
        return (self._rates * first).mul_(first if others is slopes else self._off_level(others)).sum(0)

    def aim(self, target: Tensor) -> Bound:
        """The change towards these products of share and price, if no line moves."""
        wish = (target - self.shares * self._prices).div_(self._resistance)
        level = self._votes[0] / self._rates[0] * wish.sum(0)
        return self._with_prices(wish.addcmul_(self._rates, self._drift - level), level - self._drift)

    def follow(self, aimed: Bound, moves: Tensor) -> Bound:
        """The whole change, once the lines' moves are known."""
        rises = self._off_level(moves)
        change = self._with_prices(self._rates * rises, rises.neg_())
        return Bound(change.room.add_(aimed.room), change.price.add_(aimed.price))

    def _off_level(self, values: Tensor) -> Tensor:
        return values - (self._votes * values).sum(0)

    def _with_prices(self, shares: Tensor, prices: Tensor) -> Bound:
        shares.addcmul_(self._votes, shares.sum(0), value=-1)  # what rounding left
        return Bound(shares, prices if self._compliance is None else prices.addcmul_(self._compliance, shares))
