"""Copying a model, also one that FSDP2 has sharded, which refuses ``copy.deepcopy``."""

import copy
from collections import OrderedDict
from typing import Any

import torch
from torch import nn

from seawall.optim.passes._parallel import is_sharded, local


def copy_of_model(model: nn.Module) -> nn.Module:
    """A deep copy that is sharded as the model is. No rank ever holds more than its shards."""
    units = _sharded_units(model)
    if not units:
        return copy.deepcopy(model)
    for unit in units:
        unit.reshard()
    sharded = {name: each for name, each in model.named_parameters(remove_duplicate=False) if is_sharded(each)}
    copies: dict[int, Any] = {
        id(each): nn.Parameter(torch.empty(each.shape, dtype=each.dtype, device="meta"), each.requires_grad)
        for each in sharded.values()
    }
    result = _copy_without_fsdp(model, copies)
    _shard_alike(model, units, copies)
    shards = {id(each): nn.Parameter(each.detach().clone(), each.requires_grad) for each in sharded.values()}
    result.load_state_dict({name: shards[id(each)] for name, each in sharded.items()}, strict=False, assign=True)
    return result


def _sharded_units(model: nn.Module) -> list[Any]:
    """The modules that ``fully_shard`` was applied to, the inner ones first."""
    return [each for each in model.modules() if hasattr(each, "_get_fsdp_state")][::-1]


def _copy_without_fsdp(model: nn.Module, copies: dict[int, Any]) -> nn.Module:
    """``copies`` is deepcopy's memo: what it finds there, it does not copy."""
    from torch.distributed.fsdp import FSDPModule

    for module in model.modules():
        own_class = next(each for each in type(module).__mro__ if not issubclass(each, FSDPModule))
        copies[id(module)] = object.__new__(own_class)
    for module in model.modules():
        attributes = {name: each for name, each in vars(module).items() if not name.startswith("__composable")}
        for name in [name for name in attributes if name.startswith("_") and name.endswith("_hooks")]:
            attributes[name] = OrderedDict((key, hook) for key, hook in attributes[name].items() if not _is_fsdps(hook))
        vars(copies[id(module)]).update(copy.deepcopy(attributes, copies))
    result: nn.Module = copies[id(model)]
    return result


def _is_fsdps(hook: object) -> bool:
    return getattr(hook, "__module__", "").startswith("torch.distributed.fsdp")


def _shard_alike(model: nn.Module, units: list[Any], copies: dict[int, Any]) -> None:
    from torch.distributed.fsdp import CPUOffloadPolicy, OffloadPolicy, fully_shard

    sharded = [each for each in model.parameters() if is_sharded(each)]
    placements: dict[int, Any] = {id(copies[id(each)]): each.placements[-1] for each in sharded}
    mesh = sharded[0].device_mesh
    is_offloaded = local(sharded[0]).device.type != mesh.device_type
    for unit in units:
        fully_shard(
            copies[id(unit)],
            mesh=mesh,
            reshard_after_forward=True,  # or a later forward would use the weights that this one gathered
            shard_placement_fn=lambda parameter: placements[id(parameter)],
            mp_policy=unit._get_fsdp_state()._mp_policy,
            offload_policy=CPUOffloadPolicy() if is_offloaded else OffloadPolicy(),
            ignored_params={copies[id(each)] for each in unit.parameters() if not is_sharded(each)},
        )
