"""OnlineRisk on two ranks equals one process on the joined batch."""

import math

import pytest
import torch
from torch import distributed
from torch.testing import assert_close

import seawall as sw
from tests.support.ranks import on_ranks
from tests.support.shards import assert_ranks_equal, batch, data_parallel, network, own_shard

RISKS = [sw.Mean(), sw.CVaR(tail=0.2), sw.Chi2(radius=0.5), sw.KL(penalty=1.0), sw.WorstSubgroup(penalty=0.1)]


def train(risk, micro_batches):
    grouped = isinstance(risk, sw.WorstSubgroup)
    model, criterion = network(), sw.OnlineRisk(risk, n_subgroups=3 if grouped else None, window=100)
    forward, optimizer, values = data_parallel(model), torch.optim.SGD(model.parameters(), lr=0.02), []
    for window in torch.arange(12).view(-1, micro_batches).tolist():
        optimizer.zero_grad()
        tokens = sum(batch(step).mask.sum() for step in window) if micro_batches > 1 else None
        for shard in map(own_shard, window):
            labels = shard.subgroups if grouped else None
            values.append(
                criterion(shard.losses(forward), sample_weight=shard.mask, subgroups=labels, total_weight=tokens)
            )
            values[-1].backward()
        optimizer.step()
    return model.state_dict(), criterion.state_dict(), torch.stack(values).detach()


def train_each(micro_batches):
    return {repr(risk): train(risk, micro_batches) for risk in RISKS}


@pytest.mark.parametrize("micro_batches", [1, 3])
def test_uneven_empty_and_masked_shards_and_a_subgroup_that_one_rank_sees(micro_batches):
    assert_ranks_equal(on_ranks(train_each, micro_batches), train_each(micro_batches))


def meet_faults():
    rank, criterion = distributed.get_rank(), sw.OnlineRisk(sw.WorstSubgroup(), n_subgroups=2)
    losses = torch.tensor([1.0, math.inf if rank else 2.0], requires_grad=True)
    with pytest.warns(sw.SkippedStepWarning):
        value = criterion(losses, subgroups=[0, 1])
    value.backward()
    assert value.isnan()
    assert losses.grad.isnan().all()
    with pytest.raises(sw.InputError, match="from 0 to 1, got 5" if rank else "Rank 1 refused"):
        criterion(torch.ones(1), subgroups=[5 * rank])
    with pytest.raises(sw.InputError, match="zero in the whole batch"):
        criterion(torch.ones(rank), sample_weight=torch.zeros(rank), subgroups=[0] * rank)
    assert not criterion.standing.any()
    return criterion(torch.tensor([3.0 - 2 * rank]), subgroups=[0]).item()


def test_one_ranks_fault_reaches_both_and_training_goes_on():
    assert on_ranks(meet_faults) == [2.0, 2.0]


def keep_apart():
    rank, (alone, _) = distributed.get_rank(), distributed.new_subgroups(1)
    losses, risk = torch.arange(4.0) + 10 * rank, sw.CVaR(tail=0.5)
    values = [sw.OnlineRisk(risk, process_group=alone)(losses)]
    if rank == 0:
        values.append(sw.OnlineRisk(risk).eval()(losses))
    return torch.stack(values).tolist()


def test_a_process_group_and_evaluation_mode_leave_other_ranks_out():
    assert_close(on_ranks(keep_apart), [[2.5, 2.5], [12.5]])


def weigh_overlapping(rows=None):
    generator, criterion = torch.Generator().manual_seed(0), sw.OnlineRisk(sw.WorstSubgroup(), n_subgroups=3)
    rows = rows or [slice(4), slice(4, None)][distributed.get_rank()]
    for losses in torch.rand(5, 10, generator=generator, dtype=torch.float64).requires_grad_():
        matrix = torch.rand(10, 3, generator=generator) < 0.4
        value = criterion(losses[rows], subgroups=matrix[rows], baseline=torch.linspace(0, 0.2, 10)[rows])
    return value.item(), torch.autograd.grad(value, losses)[0]


def test_overlapping_subgroups_and_baselines_are_joined():
    (value, first), (other, second) = on_ranks(weigh_overlapping)
    assert value == other
    assert_close((value, (first + second) / 2), weigh_overlapping(slice(None)))
