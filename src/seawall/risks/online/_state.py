"""The state of `OnlineRisk`, in tensors of a fixed size."""

from typing import NamedTuple

import torch
from torch import Tensor

from seawall.risks.online._drift import Noise
from seawall.risks.online._history import History
from seawall.risks.online._subgroups import Standing
from seawall.risks.online._transfer import moved


class State(NamedTuple):
    """The module's buffers, or copies of them on the host."""

    entries: Tensor
    ends: Tensor
    levels: Tensor
    counts: Tensor  # of the ends and of the levels in use
    noise: Tensor
    standing: Tensor

    def widened(self) -> "State":
        """In float64, which the buffers' device may lack."""
        if self.entries.dtype == torch.float64:
            return self
        return State(*(each.double() if each.is_floating_point() else each for each in self))

    def recall(self) -> History:
        n_ends, n_levels = self.counts.tolist()
        ends, levels = tuple(self.ends[:n_ends].tolist()), tuple(self.levels[:n_levels].tolist())
        return History(self.entries[:, : max(ends, default=0)], ends, Noise(*self.noise.tolist()), levels)

    def keep(self, history: History, standing: Standing | None) -> None:
        self.entries[:, : history.size] = history.entries
        self.ends[: len(history.ends)] = self.ends.new_tensor(history.ends)
        self.levels[: len(history.levels)] = self.levels.new_tensor(history.levels)
        self.counts.copy_(self.counts.new_tensor([len(history.ends), len(history.levels)]))
        self.noise.copy_(self.noise.new_tensor(history.noise))
        if standing is not None:
            self.standing.copy_(torch.stack(standing))

    def write_to(self, buffers: "State") -> None:
        if self.entries is buffers.entries:
            return
        narrow = [narrowed(each, buffer.dtype) for each, buffer in zip(self, buffers, strict=True)]
        for buffer, each in zip(buffers, moved(narrow, buffers.entries.device), strict=True):
            buffer.copy_(each)


def narrowed(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """In a dtype that may be narrower, without overflow."""
    if tensor.dtype != torch.float64 or dtype == torch.float64:
        return tensor.to(dtype)
    return tensor.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype)
