"""The state of `OnlineRisk`, in tensors of a fixed size.

A distributed checkpoint loads only into the keys and shapes that it was saved with. So `WorstSubgroup`, which needs no
window of rows, keeps its ledger in the first columns of ``entries``, and its other numbers in ``levels``.
"""

from dataclasses import astuple
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seawall.risks.online._drift import Noise
from seawall.risks.online._history import History
from seawall.risks.online._ledger import Ledger, over
from seawall.risks.online._subgroups import OVERALL_FIELDS, Overall
from seawall.risks.online._transfer import moved


class State(NamedTuple):
    """The parts of the module's buffers that are in use, or copies of them on the host."""

    entries: Tensor
    ends: Tensor
    levels: Tensor
    counts: Tensor  # of the ends and of the levels in use
    noise: Tensor
    ledger: Tensor
    standing: Tensor

    def widened(self) -> "State":
        """In float64, which the buffers' device may lack."""
        if self.noise.dtype == torch.float64:
            return self
        return State(*(each.double() if each.is_floating_point() else each for each in self))

    def copied(self) -> "State":
        return State(*(each.clone() for each in self))

    def recall(self) -> History:
        n_ends, n_levels = self.counts.tolist()
        ends, levels = tuple(self.ends[:n_ends].tolist()), tuple(self.levels[:n_levels].tolist())
        return History(self.entries[:, : max(ends, default=0)], ends, Noise(*self.noise.tolist()), levels)

    def keep(self, history: History) -> None:
        self.entries[:, : history.size] = history.entries
        self.ends[: len(history.ends)] = self.ends.new_tensor(history.ends)
        self.levels[: len(history.levels)] = self.levels.new_tensor(history.levels)
        self.counts.copy_(self.counts.new_tensor([len(history.ends), len(history.levels)]))
        self.noise.copy_(self.noise.new_tensor(history.noise))

    def opened(self) -> Ledger:
        """It shares this state's memory."""
        return Ledger(*self.ledger.numpy(), *self.standing.numpy())

    def write_to(self, buffers: "State") -> None:
        if self.noise is buffers.noise:
            return
        narrow = [narrowed(each, buffer.dtype) for each, buffer in zip(self, buffers, strict=True)]
        for buffer, each in zip(buffers, moved(narrow, buffers.noise.device), strict=True):
            buffer.copy_(each)


def narrowed(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """In a dtype that may be narrower, without overflow."""
    if tensor.dtype != torch.float64 or dtype == torch.float64:
        return tensor.to(dtype)
    return tensor.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype)


def from_first_format(saved: dict[str, Tensor]) -> dict[str, Tensor]:
    """The buffers of `WorstSubgroup` that differ now. Format 1 kept a mean for each subgroup in each recent batch."""
    probabilities, exposure = saved["standing"].cpu().double().numpy()
    used = int(saved["ends"][: int(saved["counts"][0])].max()) if saved["counts"][0] else 0
    means, weights, labels, variances = saved["entries"][:, :used].cpu().double().numpy()
    recent, sums = (np.bincount(labels.astype(int), each, len(exposure)) for each in (weights, weights * means))
    losses, entries = over(sums, recent), torch.zeros_like(saved["entries"], dtype=torch.float64, device="cpu")
    entries[:, : len(recent)] = torch.from_numpy(np.stack([recent, losses, losses, probabilities]))
    levels, variance = entries.new_zeros(saved["levels"].shape), weights @ variances / (weights.sum() or 1.0)
    levels[:OVERALL_FIELDS] = levels.new_tensor(astuple(Overall(variance, variance, exposure.sum(), 0.0)))
    return {"entries": entries, "levels": levels}
