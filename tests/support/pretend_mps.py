"""A stand-in for a device without float64, for machines that have none. Its tensors are marked CPU tensors."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

MPS = torch.device("mps")
_WAITING = {"tolist", "item", "__bool__", "__float__", "__int__", "equal", "nonzero", "unique", "bincount"}


def _is_there(value):
    return getattr(value, "on_mps", False)


def _destination(name, arguments, keywords):
    """The kind of device that a call names, if any, and its arguments with the CPU in that place."""
    if name == "cpu":
        return "cpu", arguments, keywords
    if keywords.get("device") is not None:
        return torch.device(keywords["device"]).type, arguments, keywords | {"device": "cpu"}
    if name == "to" and isinstance(arguments[1], Tensor):
        return "mps" if _is_there(arguments[1]) else "cpu", arguments, keywords
    if name == "to" and isinstance(arguments[1], torch.device):
        return arguments[1].type, (arguments[0], "cpu", *arguments[2:]), keywords
    return None, arguments, keywords


def _is_not_deterministic(name, arguments, keywords):
    """As `torch.use_deterministic_algorithms` lists them."""
    if name in ("bincount", "median"):
        return len(arguments) > 1 or bool({"weights", "dim"} & keywords.keys())
    return name in ("histc", "put_") or (
        name == "cumsum" and keywords.get("dtype", arguments[0].dtype).is_floating_point
    )


class PretendMPS(TorchFunctionMode):
    """Refuses float64 on the device or in a transfer, and operations that mix devices. It counts the waits.

    It also refuses what CUDA has no deterministic kernel for.
    """

    waits = uploads = 0

    def __torch_function__(self, function, _, arguments=(), keywords=None):
        name = function.__self__.__name__ if function.__name__ == "__get__" else function.__name__
        inputs = [each for each in tree_leaves((arguments, keywords)) if isinstance(each, Tensor)]
        there = any(map(_is_there, inputs[:1] if name == "to" else inputs))
        if name == "device" and there:
            return MPS
        destination, arguments, keywords = _destination(name, arguments, keywords or {})
        if there and name != "to":
            assert all(_is_there(each) or each.ndim == 0 for each in inputs), f"{name} mixes devices"
        assert not (there and _is_not_deterministic(name, arguments, keywords)), f"{name} is not deterministic"
        result = function(*arguments, **keywords)
        ends_there = there if destination is None else destination == "mps"
        self.waits += there and (name in _WAITING or not ends_there)
        if inputs and there != ends_there:
            self.uploads += ends_there
            assert torch.float64 not in (inputs[0].dtype, result.dtype), "float64 cannot travel"
            result = result.clone()
        for each in tree_leaves(result):
            if isinstance(each, Tensor) and ends_there:
                assert each.dtype != torch.float64, f"{name} makes float64"
                each.on_mps = True
        return result
