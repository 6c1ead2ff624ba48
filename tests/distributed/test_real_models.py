"""Layers with habits of their own: tied and sparse embeddings, dropout, BatchNorm, frozen weights, mixed precision."""

from functools import partial

import torch
from torch import distributed, nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.testing import assert_close

from seawall.optim import DROSD, WassersteinBall
from tests.support.ranks import on_ranks


class Speller(nn.Module):
    def __init__(self, *, tied):
        super().__init__()
        self.letters, self.head = nn.Embedding(21, 18, sparse=not tied), nn.Linear(18, 21)
        self.middle = nn.Sequential(nn.Linear(18, 18), nn.BatchNorm1d(18), nn.Dropout(0.1), nn.Tanh())
        self.middle[0].bias.requires_grad_(False)
        if tied:
            self.head.weight = self.letters.weight

    def forward(self, letters):
        return nn.functional.cross_entropy(self.head(self.middle(self.letters(letters))).float(), (letters + 1) % 21)


def train(model, forward, rule):
    optimizer, losses = DROSD(model, rule), []
    torch.manual_seed(distributed.get_rank())

    def closure(letters):
        optimizer.zero_grad()
        loss = forward(letters)
        loss.backward()
        return loss.item()

    for letters in torch.randint(21, (25, 64)):
        losses.append(optimizer.step(partial(closure, letters)))
    assert losses[-1] < 0.95 * losses[0]
    assert model.middle[1].num_batches_tracked == 25
    return optimizer.diagnostics


def train_both_ways():
    torch.manual_seed(0)
    copied, sharded = Speller(tied=False), Speller(tied=True)
    mesh = distributed.init_device_mesh("cpu", (2,))
    fully_shard(sharded, mesh=mesh, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32))
    sharded.middle[1].running_mean = sharded.middle[1].running_mean.bfloat16()
    sharded.middle[1].running_var = sharded.middle[1].running_var.bfloat16()
    first = train(copied, nn.parallel.DistributedDataParallel(copied), WassersteinBall())
    return first, list(copied.parameters()), train(sharded, sharded, WassersteinBall(noise=0.0))


def test_ranks_with_their_own_masks_and_statistics_agree_and_learn():
    assert_close(*on_ranks(train_both_ways), rtol=0, atol=0)
