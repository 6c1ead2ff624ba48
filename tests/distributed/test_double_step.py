"""The double-step optimizers on two ranks equal one process on the joined batch."""

import math
from functools import partial

import pytest
import torch
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import seawall as sw
from seawall.optim import DoubleMomentum, DoubleSGD, DoubleSpider
from tests.support.ranks import on_ranks
from tests.support.shards import assert_ranks_equal, data_parallel, network, own_shard

KINDS = {
    "sgd": partial(DoubleSGD, lr=0.05, max_step=0.05),
    "spider": partial(DoubleSpider, lr=0.02, period=4),
    "momentum": partial(DoubleMomentum, lr=0.05),
}


def masked(shard, model):
    return shard.losses(model), shard.mask


def train(kind, dual_lr, chunks, **options):
    model = network()
    forward = data_parallel(model, **options)
    optimizer, values = KINDS[kind](model.parameters(), sw.Chi2(penalty=1.0), dual_lr=dual_lr), []
    for step in range(7):
        functions = [partial(masked, chunk, forward) for chunk in own_shard(step).split(chunks)]
        separate = partial(masked, own_shard(step + 11), forward) if chunks > 1 else None
        values.append(optimizer.step(functions, dual_loss_fn=separate))
    state = optimizer.state_dict()["state"]
    return model.state_dict(), state, values, optimizer.threshold, optimizer.gradient_count


def train_each(kind):
    return [
        train(kind, None, 1, gradient_as_bucket_view=True),
        train(kind, None, 2),
        train(kind, 0.2, 1),
        train(kind, 0.2, 2, gradient_as_bucket_view=True),
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_uneven_empty_and_masked_shards_in_chunks(kind):
    assert_ranks_equal(on_ranks(train_each, kind), train_each(kind))


def train_through_faults():
    """Rank 1 alone meets an infinite loss, and then a finite loss with an infinite gradient."""
    faults = [lambda losses: losses + math.inf, lambda losses: (0 * losses).sqrt() + 5]
    models = {kind: network() for kind in KINDS}
    for kind, model in models.items():
        forward, optimizer = data_parallel(model), KINDS[kind](model.parameters(), sw.Chi2(penalty=1.0))
        for step, fault in enumerate([*faults, *faults]):
            if distributed.is_initialized():
                losses = partial(own_shard(0).losses, forward)
                with pytest.warns(sw.SkippedStepWarning):
                    value = optimizer.step((lambda f=fault, g=losses: f(g())) if distributed.get_rank() else losses)
                assert value.isnan()
            optimizer.step(partial(masked, own_shard(step), forward))
    return {kind: model.state_dict() for kind, model in models.items()}


def test_both_ranks_skip_a_step_that_one_cannot_take():
    assert_ranks_equal(on_ranks(train_through_faults), train_through_faults())


def misuse():
    rank, model, risk = distributed.get_rank(), network(), sw.CVaR(tail=0.5)
    optimizer, losses = DoubleSGD(model.parameters(), risk, lr=0.1), partial(own_shard(0).losses, model)
    with pytest.raises(sw.InputError, match=r"as many functions on every rank, got \[1, 2\]"):
        optimizer.step([losses] * (1 + rank))
    with pytest.raises(sw.InputError, match="through DistributedDataParallel"):
        optimizer.step(losses)
    with pytest.raises(sw.InputError, match="cannot train sharded"):
        DoubleSGD(fully_shard(network(), mesh=init_device_mesh("cpu", (2,))).parameters(), risk, lr=0.1)
    expected = risk(losses()).detach()
    alone = DoubleSGD(model.parameters(), risk, lr=0.1, process_group=distributed.new_subgroups(1)[0])
    return alone.step(losses), expected


def test_ranks_that_do_not_match_are_refused_unless_each_has_its_own_group():
    for value, expected in on_ranks(misuse):
        torch.testing.assert_close(value, expected)
