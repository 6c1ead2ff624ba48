"""DROSD under FSDP2 equals one process, and resumes from torch.distributed.checkpoint on any number of ranks."""

import copy
import math
from functools import partial

import pytest
import torch
from torch import distributed, nn
from torch.distributed import checkpoint
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.testing import assert_close

import seawall as sw
from seawall.optim import DROSD, FixedLength, WassersteinBall, WassersteinPenalty, averaged_model
from tests.support.ranks import on_ranks
from tests.support.rules import RULES
from tests.support.shards import assert_ranks_equal, batch, network, shards


def whole(tensors):
    return {name: each.full_tensor() if isinstance(each, DTensor) else each for name, each in tensors.items()}


class Run:
    """A model that is sharded over all ranks, if there are any, under an online risk and a schedule."""

    def __init__(self, rule, mesh=None, dtype=torch.float64):
        self.model, self.dtype = network().to(dtype), dtype
        if distributed.is_initialized():
            shape = mesh or (distributed.get_world_size(),)
            mesh = init_device_mesh("cpu", shape, mesh_dim_names=("copies", "shards")[-len(shape) :])
            fully_shard(self.model[1], mesh=mesh)
            fully_shard(self.model, mesh=mesh)
        self.criterion = sw.OnlineRisk(sw.Chi2(radius=0.2))
        self.optimizer = DROSD(self.model, rule, weight_decay=0.01)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimizer, lambda step: step * (20 - step) / 100)

    def closure(self, step):
        self.optimizer.zero_grad()
        for index in (2 * step, 2 * step + 1):
            shard = batch(index)
            if distributed.is_initialized():
                size = distributed.get_world_size()
                shard = (shards(index) if size == 2 else shard.split(size))[distributed.get_rank()]
            shard = shard._replace(inputs=shard.inputs.to(self.dtype))
            (self.criterion(shard.losses(self.model), sample_weight=shard.mask) / 2).backward()
            self.optimizer.observe()

    def train(self, steps):
        for _ in range(steps):
            self.optimizer.step(partial(self.closure, self.schedule.last_epoch))
            self.schedule.step()
        return whole(self.model.state_dict()), self.optimizer.diagnostics

    def state(self, **options):
        model, optimizer = get_state_dict(self.model, self.optimizer, options=StateDictOptions(**options))
        others = {"criterion": self.criterion.state_dict(), "schedule": self.schedule.state_dict()}
        return {"model": model, "optimizer": optimizer, **others}

    def restore(self, state, **options):
        parts = {"model_state_dict": state["model"], "optim_state_dict": state["optimizer"]}
        set_state_dict(self.model, self.optimizer, **parts, options=StateDictOptions(**options))
        self.criterion.load_state_dict(state["criterion"])
        self.schedule.load_state_dict(state["schedule"])
        return self


def train_each(rules, mesh=None):
    return {repr(rule): Run(rule, mesh).train(4) for rule in rules}


def test_every_rule_equals_one_process():
    assert_ranks_equal(on_ranks(train_each, RULES), train_each(RULES))


def train_through_a_checkpoint(folder):
    run = Run(WassersteinPenalty())
    run.train(4)
    if distributed.is_initialized():
        checkpoint.save(run.state(), checkpoint_id=folder)
        run = Run(WassersteinPenalty())
        checkpoint.load(state := run.state(), checkpoint_id=folder)
        run.restore(state)
    return run.train(4)


def test_the_default_through_a_checkpoint(tmp_path):
    assert_ranks_equal(on_ranks(train_through_a_checkpoint, tmp_path), train_through_a_checkpoint(tmp_path))


def train_an_average(folder, dtype):
    """The copy is scored in mid-run, and resumed from a checkpoint."""
    run, inputs = Run(WassersteinPenalty(), dtype=dtype), batch(0).inputs.to(dtype)
    run.model(inputs)  # which leaves the outermost weights gathered
    average, history = averaged_model(run.model, run.optimizer), []
    for _ in range(4):
        history.append(copy.deepcopy(run.train(1)[0]))
        with torch.no_grad():
            outputs = average(inputs)
    checkpoint.save(average.state_dict(), checkpoint_id=folder)
    resumed = averaged_model(run.model, run.optimizer)
    checkpoint.load(state := resumed.state_dict(), checkpoint_id=folder)
    resumed.load_state_dict(state)
    assert_close(whole(resumed.state_dict()), whole(average.state_dict()), rtol=0, atol=0)
    assert all(isinstance(each, DTensor) for each in average.parameters())
    return history, whole(average.module.state_dict()), outputs


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_averaged_weights_are_sharded_as_the_model_is(tmp_path, dtype):
    shares = [math.prod(range(step, step + 8)) for step in range(1, 5)]
    for history, weights, outputs in on_ranks(train_an_average, tmp_path, dtype):
        for name, found in weights.items():
            expected = sum(share * each[name].double() for share, each in zip(shares, history, strict=True))
            assert_close(found, (expected / sum(shares)).to(dtype))
        plain = network().to(dtype)
        plain.load_state_dict(weights)
        assert_close(outputs, plain(batch(0).inputs.to(dtype)))


def test_hybrid_sharding_counts_each_entry_once():
    rules = [WassersteinBall(), sw.optim.AscentAverse(weight=1, radius=0)]
    assert_ranks_equal(on_ranks(train_each, rules, (2, 2), size=4), train_each(rules))


GRADIENT = torch.randn(5, 3, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def step_under_each_placement():
    mesh = init_device_mesh("cpu", (2,))
    weights = [distribute_tensor(0 * GRADIENT, mesh, [each]) for each in (Shard(0), Shard(1), Replicate(), Replicate())]
    for weight in weights[:-1]:
        weight.grad = distribute_tensor(GRADIENT, mesh, weight.placements)
    rest = torch.ones_like(GRADIENT) * (2 * distributed.get_rank() - 1)
    weights[-1].grad = DTensor.from_local(GRADIENT / 2 + rest, mesh, [Partial()])
    weights.append(0 * GRADIENT)
    weights[-1].grad = GRADIENT.clone()
    DROSD(weights, FixedLength()).step()
    return list(whole(dict(enumerate(weights))).values())


def test_the_step_is_the_whole_matrixs_polar_factor():
    left, _, right = torch.linalg.svd(GRADIENT.flatten(1), full_matrices=False)
    assert_ranks_equal(on_ranks(step_under_each_placement), [-(left @ right).view(5, 3, 2)] * 5)


def resume(folder, dtype=torch.float64):
    run = Run(WassersteinBall(), dtype=dtype)
    state = run.state()
    checkpoint.load(state, checkpoint_id=folder)
    return run.restore(state).train(3)


def save_and_resume(folder, dtype):
    run = Run(WassersteinBall(), dtype=dtype)
    run.train(3)
    checkpoint.save(run.state(), checkpoint_id=folder)
    assert all(state["momentum"].placements == (Shard(0),) for state in run.optimizer.state.values())
    return run.train(3), resume(folder, dtype)


@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_a_checkpoint_resumes_exactly_and_on_other_numbers_of_ranks(tmp_path):
    (unbroken, resumed), _ = on_ranks(save_and_resume, tmp_path, torch.float64)
    assert_close(resumed, unbroken, rtol=0, atol=0)
    assert_ranks_equal(on_ranks(resume, tmp_path, size=3), unbroken)
    assert_ranks_equal([resume(tmp_path)], unbroken)


def test_a_checkpoint_of_half_precision_parameters_resumes_exactly(tmp_path):
    for unbroken, resumed in on_ranks(save_and_resume, tmp_path, torch.bfloat16):
        assert_close(resumed, unbroken, rtol=0, atol=0)


def resume_from_whole_tensors(state, plain):
    first, second = (Run(WassersteinPenalty()).restore(copy, full_state_dict=True) for copy in state)
    second.optimizer.state.clear()
    second.optimizer.load_state_dict(plain)
    return first.train(2), second.train(2)


def test_one_processs_state_is_split_among_ranks():
    run = Run(WassersteinPenalty())
    run.train(3)
    results = on_ranks(resume_from_whole_tensors, [run.state(), run.state()], run.optimizer.state_dict())
    assert_ranks_equal(results, (run.train(2),) * 2)


def train_through_a_fault():
    """Rank 1's shard alone overflows, and the next gradient is clipped."""
    run = Run(WassersteinBall(smoothness=5.0))
    run.train(2)
    run.closure(0)
    if distributed.is_initialized():
        run.model[0][0].weight.grad.to_local()[0, 0] = math.inf if distributed.get_rank() else 0.0
        with pytest.warns(sw.SkippedStepWarning):
            run.optimizer.step()
    run.closure(1)
    nn.utils.clip_grad_norm_(run.model.parameters(), 0.1)
    run.optimizer.step()
    return run.train(1)


def test_all_ranks_skip_one_shards_overflow_and_allow_for_clipping():
    assert_ranks_equal(on_ranks(train_through_a_fault), train_through_a_fault())


def misuse():
    run, grid = Run(WassersteinBall()), init_device_mesh("cpu", (2, 1), mesh_dim_names=("stages", "shards"))
    run.model.set_requires_gradient_sync(False)
    with pytest.raises(sw.InputError, match="synchronisation on"):
        run.closure(0)
    summed = DTensor.from_local(GRADIENT, grid["stages"], [Partial()])
    with pytest.raises(sw.InputError, match="must be Shard or Replicate"):
        DROSD([summed])
    weight = distribute_tensor(0 * GRADIENT, grid["shards"], [Shard(0)])
    with pytest.raises(sw.InputError, match="the group of the parameters' device mesh"):
        DROSD([weight])
    weight.grad = torch.ones_like(weight) * (distributed.get_rank() - 0.5)
    DROSD([weight], FixedLength(), norm="l1", process_group=grid["shards"].get_group()).step()
    return weight.to_local().unique().tolist()


def test_misuse_is_refused_and_a_part_of_the_ranks_needs_its_group():
    assert on_ranks(misuse) == [[1.0], [-1.0]]
