"""Evaluating a closure again as if for the first time, and leaving no trace of it."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from seawall.optim._replay import meeting


class _Snapshot:
    """The random streams and some modules' buffers at one moment."""

    def __init__(self, devices: Iterable[torch.device]) -> None:
        self._python, self._cpu = random.getstate(), torch.get_rng_state()
        self._devices = {device: torch.get_device_module(device).get_rng_state(device) for device in devices}
        self.buffers: dict[nn.Module, list[tuple[str, Tensor, Tensor]]] = {}

    def include(self, root: nn.Module) -> None:
        if root not in self.buffers:
            self.buffers[root] = [
                (name, buffer, buffer.detach().clone())
                for name, buffer in root.named_buffers(recurse=False)
                if buffer.layout == torch.strided and not nn.parameter.is_lazy(buffer)
            ]
            for child in root.children():
                self.include(child)

    @torch.no_grad()
    def restore(self) -> None:
        random.setstate(self._python)
        torch.set_rng_state(self._cpu)
        for device, state in self._devices.items():
            torch.get_device_module(device).set_rng_state(state, device)
        for module, buffers in self.buffers.items():
            for name, buffer, saved in buffers:
                if getattr(module, name) is not buffer:
                    setattr(module, name, buffer)
                if not torch.equal(buffer, saved):  # constant buffers may be views that cannot be written to
                    buffer.resize_(saved.shape).copy_(saved)


class Replay:
    """Records what a first evaluation starts from, so that later ones see the same dropout masks and statistics."""

    def __init__(self, model: nn.Module | None, parameters: Iterable[Tensor]) -> None:
        self._devices = {parameter.device for parameter in parameters if parameter.device.type != "cpu"}
        self._before = _Snapshot(self._devices)
        if model is not None:
            self._before.include(model)

    @contextmanager
    def first(self) -> Iterator[None]:
        """Wraps the first evaluation, to find the modules outside the model, such as a criterion with state."""
        with meeting(self._before.include):
            yield

    @contextmanager
    def again(self) -> Iterator[None]:
        """Wraps a later evaluation."""
        after = _Snapshot(self._devices)
        for module in self._before.buffers:
            after.include(module)
        self._before.restore()
        try:
            yield
        finally:
            after.restore()
