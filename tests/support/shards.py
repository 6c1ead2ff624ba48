"""A task whose batches are the same in every process, for comparing several ranks with one."""

from typing import NamedTuple

import torch
from torch import distributed, nn
from torch.testing import assert_close

ROWS, TOKENS = 12, 3
_CUTS = (6, 1, 12, 9, 0)  # rank 0's rows at successive steps: even, uneven, and each rank's shard empty


class Batch(NamedTuple):
    inputs: torch.Tensor
    mask: torch.Tensor
    subgroups: torch.Tensor

    def losses(self, model):
        """One for each token."""
        return (model(self.inputs)[..., 0] - self.inputs[..., 0].sin() * (1 + self.subgroups[:, None])).square()

    def split(self, sections):
        return list(map(Batch, *(field.tensor_split(sections) for field in self)))


def network():
    """Its sizes do not divide among ranks, and its last layer leaves all but one rank an empty shard."""
    torch.manual_seed(0)
    return nn.Sequential(*(nn.Sequential(nn.Linear(*sizes), nn.Tanh()) for sizes in [(4, 7), (7, 5), (5, 1)])).double()


def batch(step):
    """The first row is fully masked, and the last alone is in subgroup 2."""
    generator = torch.Generator().manual_seed(step)
    inputs = torch.randn(ROWS, TOKENS, 4, dtype=torch.float64, generator=generator)
    mask = torch.rand(ROWS, TOKENS, generator=generator) < 0.7
    mask[0], mask[-1] = False, True
    return Batch(inputs, mask, torch.tensor([0, 1] * 5 + [0, 2]))


def shards(step):
    """The batch as two ranks' shards. At step 1, rank 0's is fully masked."""
    return batch(step).split([_CUTS[step % len(_CUTS)]])


def own_shard(step):
    """This rank's, or the whole batch in a process that is alone."""
    return shards(step)[distributed.get_rank()] if distributed.is_initialized() else batch(step)


def data_parallel(model, **options):
    return nn.parallel.DistributedDataParallel(model, **options) if distributed.is_initialized() else model


def assert_ranks_equal(results, alone):
    """The ranks agree to the last bit, and with one process to within rounding."""
    for other in results[1:]:
        assert_close(other, results[0], rtol=0, atol=0, equal_nan=True)
    assert_close(results[0], alone, rtol=1e-8, atol=1e-10, equal_nan=True)
