"""The processes among which the rows of one table are divided."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from seawall._core._errors import InputError


class RankLost(RuntimeError):
    """Another rank died, or did not answer in time."""


class Ranks(NamedTuple):
    """Sums over all ranks' rows. Every rank must make the same calls in the same order, and may have no rows."""

    own: int = 0
    size: int = 1

    @classmethod
    def of_default_group(cls) -> "Ranks":
        if not (dist.is_available() and dist.is_initialized() and "gloo" in dist.get_backend_config()):
            raise InputError(
                "distributed=True needs a process group that takes CPU tensors. "
                'Call torch.distributed.init_process_group("gloo") first.'
            )
        return cls(dist.get_rank(), dist.get_world_size())

    def sum(self, part: Tensor) -> Tensor:
        """The sum of each rank's ``part``, which may be overwritten."""
        return self._reduce(part, "SUM")

    def total(self, values: Tensor) -> float:
        return float(self.sum(values.sum()))

    def extremes(self, values: Tensor) -> tuple[float, float]:
        """The least and the largest value; NaN if there is one."""
        least, most = map(float, values.aminmax()) if values.numel() else (math.inf, -math.inf)
        if self.size == 1:
            return least, most
        # A maximum over ranks may lose a NaN, so it travels as a flag.
        flag = math.isnan(least)
        parts = torch.tensor([flag, 0.0 if flag else -least, 0.0 if flag else most], dtype=torch.float64)
        has_nan, negated, most = self._reduce(parts, "MAX").tolist()
        return (math.nan, math.nan) if has_nan else (-negated, most)

    def gather(self, own: Any) -> list[Any]:
        """Each rank's object, in the ranks' order."""
        every = [own] * self.size
        if self.size > 1:
            with watched():
                dist.all_gather_object(every, own)
        return every

    def _reduce(self, part: Tensor, operation: str) -> Tensor:
        if self.size > 1:
            part = part.contiguous()
            with watched():
                dist.all_reduce(part, getattr(dist.ReduceOp, operation))
        return part


ALONE = Ranks()


@contextmanager
def watched() -> Iterator[None]:
    """Name the cause of a failed exchange."""
    try:
        yield
    except RuntimeError as error:
        late = any(words in str(error).lower() for words in ("timed out", "timeout"))
        raise RankLost("another rank did not answer in time" if late else "another rank stopped") from error
