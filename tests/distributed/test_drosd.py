"""DROSD under DistributedDataParallel equals one process that takes the ranks' shards as micro-batches."""

import copy
import gc
import math
from contextlib import nullcontext
from functools import partial
from unittest import mock

import pytest
import torch
from torch import distributed, nn

import seawall as sw
from seawall.optim import DROSD, FixedLength, WassersteinBall
from seawall.optim.tensors import _geometry
from tests.support.ranks import on_ranks
from tests.support.rules import RULES, SPREAD_RULES
from tests.support.shards import assert_ranks_equal, batch, data_parallel, network, own_shard, shards


def accumulate(forward, optimizer, step, counts=(1, 1), fault=1.0):
    """Rank r has ``counts[r]`` micro-batches, and calls observe() only if it has several."""
    alone = not distributed.is_initialized()
    by_rank = [shard.split(count) for shard, count in zip(shards(step), counts, strict=True)]
    parts = by_rank[0] + by_rank[1] if alone else by_rank[distributed.get_rank()]
    forward.zero_grad(set_to_none=step % 2 == 0 or fault != 1)
    for part in parts:
        with nullcontext() if alone or part is parts[-1] else forward.no_sync():
            loss = (part.losses(forward) * part.mask).sum() / batch(step).mask.sum()
            (fault * loss * (1 if alone else 2)).backward()
        if len(parts) > 1:
            optimizer.observe()


def outcome(model, optimizer):
    state = optimizer.state_dict()
    constants = {name: value for name, value in state["param_groups"][0]["progress"].items() if name != "rule"}
    gradients = [parameter.grad for parameter in model.parameters()]
    return model.state_dict(), gradients, state["state"], constants, optimizer.diagnostics


def train(rule, counts, steps):
    model = network()
    forward, optimizer = data_parallel(model, gradient_as_bucket_view=True), DROSD(model, rule, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, 20)
    for step in range(steps):
        optimizer.step(partial(accumulate, forward, optimizer, step, counts))
        schedule.step()
    return outcome(model, optimizer)


def train_each(rules, counts, steps):
    return {repr(rule): train(rule, counts, steps) for rule in rules}


@pytest.mark.parametrize(("rules", "counts", "steps"), [(RULES, (1, 1), 12), (SPREAD_RULES, (3, 2), 5)])
def test_every_rule_with_uneven_empty_and_masked_shards(rules, counts, steps):
    assert_ranks_equal(on_ranks(train_each, rules, counts, steps), train_each(rules, counts, steps))


def train_in_single_precision():
    """With rough factors, and an overflow on rank 1 that is only read later."""
    model = network().float()
    forward, optimizer = data_parallel(model), DROSD(model)
    for step in range(6):
        optimizer.zero_grad()
        is_faulty = step == 3 and (not distributed.is_initialized() or distributed.get_rank() == 1)
        (forward(batch(step).inputs.float()).square().mean() * (math.inf if is_faulty else 1)).backward()
        optimizer.step()
    return model.state_dict(), optimizer.diagnostics


def test_the_default_in_single_precision_through_a_skipped_step():
    (first, second), alone = on_ranks(train_in_single_precision), train_in_single_precision()
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, alone, rtol=1e-4, atol=1e-6)
    assert first[1]["step"] == 5


def train_under_a_risk(folder):
    """With a criterion that communicates inside the closure, and a checkpoint that rank 0 alone saves."""
    model, criterion = network(), sw.OnlineRisk(sw.WorstSubgroup(penalty=0.1), n_subgroups=3)
    forward, groups = data_parallel(model), zip(model, ("nuclear", "l2", "l1"), strict=True)
    groups = [{"params": list(layer.parameters()), "norm": norm} for layer, norm in groups]
    optimizer = DROSD(map(dict, groups))

    def closure(shard):
        optimizer.zero_grad()
        criterion(shard.losses(forward), sample_weight=shard.mask, subgroups=shard.subgroups).backward()

    for step in range(12):
        optimizer.step(partial(closure, own_shard(step)))
        if step == 5 and distributed.is_initialized():
            if distributed.get_rank() == 0:
                torch.save(optimizer.state_dict(), folder / "checkpoint.pt")
            distributed.barrier()
            optimizer = DROSD(map(dict, groups))
            optimizer.load_state_dict(torch.load(folder / "checkpoint.pt"))
    return outcome(model, optimizer), criterion.state_dict()


def test_an_online_risk_all_norms_and_a_checkpoint_from_rank_0(tmp_path):
    assert_ranks_equal(on_ranks(train_under_a_risk, tmp_path), train_under_a_risk(tmp_path))


def train_through_faults():
    """Rank 1 alone overflows. DROSD skips that step, or a loss scaler does so without telling it."""
    model = network()
    forward, optimizer = data_parallel(model), DROSD(model, WassersteinBall(smoothness=20.0))
    for step in (0, 2, 8, 10):
        if distributed.is_initialized():
            accumulate(forward, optimizer, 0, (2, 2), math.inf if distributed.get_rank() else 3.0)
            if step < 5:
                with pytest.warns(sw.SkippedStepWarning):
                    optimizer.step()
        accumulate(forward, optimizer, step, (2, 2))
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
    return outcome(model, optimizer)


def test_both_ranks_skip_an_overflow_and_allow_for_clipping():
    assert_ranks_equal(on_ranks(train_through_faults), train_through_faults())


class Experts(nn.ModuleList):
    def forward(self, inputs, expert):
        return self[expert](inputs).square().mean()


def train_experts():
    """Each rank reaches one of the experts, and none reaches the third."""
    model, alone = Experts([network(), network(), network()]), not distributed.is_initialized()
    forward = data_parallel(model, find_unused_parameters=True)
    optimizer = DROSD(model, sw.optim.MomentSet(gamma1=0.1, gamma2=1, kappa=5.0))
    for step in range(3):
        optimizer.zero_grad()
        for rank in range(2) if alone else [distributed.get_rank()]:
            (forward(batch(step + 9 * rank).inputs, rank) / (2 if alone else 1)).backward()
            optimizer.observe()
        optimizer.step()
    return outcome(model, optimizer)


def test_parameters_that_one_rank_reaches():
    assert_ranks_equal(on_ranks(train_experts), train_experts())


def step_in_single_precision():
    torch.manual_seed(0)
    shapes = [(40, 40), (40, 40), (20, 4, 3, 3), (36, 20), (7,), ()]
    weights = [torch.zeros(shape, dtype=torch.bfloat16 if len(shape) == 1 else None) for shape in shapes]
    weights[2] = weights[2].to(memory_format=torch.channels_last)
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    with mock.patch.object(_geometry, "polar_of_batch", wraps=_geometry.polar_of_batch) as spy:
        DROSD(weights, FixedLength(), momentum=0).step()
    return weights, [matrix.numel() for call in spy.call_args_list for matrix in call.args[0]]


def test_each_polar_factor_is_formed_on_one_rank():
    (first, first_work), (second, second_work) = on_ranks(step_in_single_precision)
    alone, all_work = step_in_single_precision()
    assert sorted(first_work + second_work) == sorted(all_work)
    assert sum(first_work) == pytest.approx(sum(second_work), rel=0.01)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, alone)


def misuse():
    model = network()
    own_shard(0).losses(model).mean().backward()
    for rule in (FixedLength(), RULES[0]):
        with pytest.raises(sw.InputError, match="through DistributedDataParallel"):
            DROSD(model, rule).step()
    assert all(map(torch.equal, model.parameters(), network().parameters()))
    alone = DROSD(model, FixedLength(), process_group=distributed.new_subgroups(1)[0])
    alone.step()

    forward, behind = data_parallel(model), DROSD(model, FixedLength())
    if distributed.get_rank() == 0:
        behind.load_state_dict(alone.state_dict())
    accumulate(forward, behind, 0)
    with pytest.raises(sw.InputError, match="load checkpoints on every rank"):
        behind.step()

    ball = DROSD(model, WassersteinBall(smoothness=1.0))
    accumulate(forward, ball, 0, (2, 2))
    own_shard(3).losses(forward).sum().backward()
    with pytest.raises(sw.InputError, match="after the last micro-batch"):
        ball.step()

    twin = copy.deepcopy(ball)
    del ball
    gc.collect()
    return len(model[0][0].weight._backward_hooks), len(twin.param_groups[0]["params"][0]._backward_hooks)


def test_ranks_that_do_not_match_are_refused_and_hooks_go_with_their_optimizer():
    assert on_ranks(misuse) == [(0, 1), (0, 1)]
