"""Which rows of a batch are in which subgroups."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from seawall._core import InputError
from seawall.risks import read_labels, read_numbers
from seawall.risks.online._ledger import Tally, over
from seawall.risks.online._sample import Sample
from seawall.subgroups import Subgroups

_LARGEST_LOSS = 1e140  # that is kept, so that weighted sums of squares do not overflow


class Members(NamedTuple):
    """Pairs of a row and a subgroup, in the order of the rows. A row that is in none has the label ``count``."""

    rows: np.ndarray | slice
    labels: np.ndarray
    size: int

    @classmethod
    def read(cls, subgroups: Any, sample: Sample, size: int) -> Self:
        """A masked row's label may be anything, such as -100."""
        if sample.size == 0:
            return cls(slice(None), np.zeros(0, np.int64), size)
        rule = f"subgroups must be whole numbers from 0 to {size - 1}"
        try:  # text would be numbered anew in each batch
            numbers = read_numbers("subgroups", subgroups)
        except InputError as error:
            raise InputError(
                f"{rule}, the same in every batch. Number the subgroups once, for the whole data."
            ) from error
        kept = slice(None) if sample.kept is None else sample.kept
        if isinstance(subgroups, Subgroups) or _is_matrix(numbers, sample.given, size):
            if numbers.shape[-1] != size or not torch.equal(numbers, numbers.bool().to(numbers)):
                raise InputError(
                    f"Overlapping subgroups must be True or False in {size} columns, got {numbers.dtype} of shape "
                    f"{tuple(numbers.shape)}. Give a column for each of n_subgroups."
                )
            places = torch.arange(numbers.shape[:-1].numel(), device="cpu").view(numbers.shape[:-1])
            matrix = numbers.reshape(-1, size)[read_labels(places, sample.given)[kept]].bool().numpy()
            rows, labels = np.column_stack([matrix, ~matrix.any(1)]).nonzero()
            return cls(rows, labels, size)
        given = read_labels(numbers, sample.given)[kept]
        whole = given.long().clamp(0, size - 1)
        if not torch.equal(whole, given):
            raise InputError(
                f"{rule}, got {given[whole != given][0].item()}. Number them from 0, or raise n_subgroups."
            )
        return cls(slice(None), whole.numpy(), size)

    def packed(self, rows: Tensor) -> Tensor:
        """The rows' fields and their subgroups as one tensor, which ranks can join."""
        is_first = np.ones(len(self.labels)) if isinstance(self.rows, slice) else np.diff(self.rows, prepend=-1)
        return torch.from_numpy(np.vstack([rows.numpy()[:, self.rows], self.labels, is_first]))

    def unpacked(self, joined: Tensor, own: slice) -> tuple[Tensor, "Members", slice]:
        """The joined rows, their subgroups, and where this rank's rows lie."""
        labels, is_first = joined[-2:].long()
        start, stop = (int(is_first[:end].sum()) for end in (own.start, own.stop))
        members = Members(is_first.cumsum(0).numpy() - 1, labels.numpy(), self.size)
        return joined[:-2, is_first.bool()], members, slice(start, stop)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Each subgroup's sum of one value for each row."""
        return np.bincount(self.labels, values[self.rows], self.size + 1)[:-1]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each row's sum of one value for each subgroup."""
        of_pairs = np.append(values, 0.0)[self.labels]
        return of_pairs if isinstance(self.rows, slice) else np.bincount(self.rows, of_pairs)

    def cells(self) -> Tensor:
        """A code for each row, which those share that are in the same subgroups."""
        matrix = np.zeros((len(self.spread(np.zeros(self.size))), self.size + 1), bool)
        matrix[np.arange(len(matrix))[self.rows], self.labels] = True
        return torch.from_numpy(np.unique(matrix, axis=0, return_inverse=True)[1].ravel())

    def tally(self, losses: np.ndarray, excess: np.ndarray, weights: np.ndarray) -> Tally:
        losses, excess = (each.clip(-_LARGEST_LOSS, _LARGEST_LOSS) for each in (losses, excess))
        totals, total = self.totals(weights), float(weights.sum())
        variance = float(weights @ np.square(losses - weights @ losses / total)) / total
        means = (over(self.totals(weights * each), totals) for each in (losses, excess))
        return Tally(totals, next(means), next(means), total, variance)


def _is_matrix(numbers: Tensor, losses: Tensor, size: int) -> bool:
    """Labels are shaped like the losses' leading axes, and as booleans could name only two subgroups."""
    if numbers.ndim < 2 or numbers.shape[-1] != size:
        return False
    return numbers.shape != losses.shape[: numbers.ndim] or (numbers.dtype == torch.bool and size > 2)
