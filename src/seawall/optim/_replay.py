"""Running a model without leaving a trace in its buffers or in the random streams."""

import random
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


@contextmanager
def rehearsal(parameters: Iterable[Tensor]) -> Iterator[None]:
    """Undo the block's draws and statistics, so that the next evaluation sees the same dropout masks."""
    python, devices = random.getstate(), {each.device for each in parameters if each.device.type != "cpu"}
    with torch.random.fork_rng(devices, device_type=next((each.type for each in devices), "cpu")), watch() as buffers:
        try:
            yield
        finally:
            buffers.restore()
            random.setstate(python)
            # Under an enclosing autocast, casts of the rehearsal's parameters would be used again.
            torch.clear_autocast_cache()


class SavedBuffers:
    """The buffers of modules, each as it was when the module was first met."""

    def __init__(self) -> None:
        self._met: set[nn.Module] = set()
        self._saved: list[tuple[nn.Module, str, Tensor, Tensor]] = []

    def meet(self, module: nn.Module) -> None:
        if module in self._met:
            return
        self._met.add(module)
        for name, buffer in module._buffers.items():
            if buffer is not None and buffer.layout == torch.strided and not nn.parameter.is_lazy(buffer):
                self._saved.append((module, name, buffer, buffer.detach().clone()))
        for child in module.children():
            self.meet(child)

    @torch.no_grad()
    def restore(self) -> None:
        for module, name, buffer, copy in self._saved:
            module._buffers[name] = buffer
            if not torch.equal(buffer, copy):  # a constant buffer may be a view that cannot be written to
                buffer.resize_(copy.shape).copy_(copy)


_watchers: list[tuple[int, Callable[[nn.Module], None]]] = []  # each with its thread
_watchers_lock = threading.Lock()
# A compiled model is compiled again whenever the keys of the global hooks change, and torch's own
# register_module_forward_pre_hook takes a new key each time. Its keys are not negative.
_HOOK_KEY = -1


def _before_forward(module: nn.Module, _: object) -> None:
    if not torch.compiler.is_compiling():
        for thread, meet in tuple(_watchers):
            if thread == threading.get_ident():
                meet(module)


@contextmanager
def watch() -> Iterator[SavedBuffers]:
    """Save the buffers of every module that this thread calls in the block. An optimizer is given no model."""
    buffers = SavedBuffers()
    with meeting(buffers.meet):
        yield buffers


@contextmanager
def meeting(meet: Callable[[nn.Module], None]) -> Iterator[None]:
    """Show ``meet`` each module that this thread is about to call, outside compiled code."""
    hooks = nn.modules.module._global_forward_pre_hooks
    with _watchers_lock:
        _watchers.append((threading.get_ident(), meet))
        hooks[_HOOK_KEY] = _before_forward
    try:
        with warnings.catch_warnings():
            # The hook also fires for a compiled module's wrapper, and that is how its buffers are found.
            warnings.filterwarnings("ignore", "Using `torch.compile.module.` when there are global hooks")
            yield
    finally:
        with _watchers_lock:
            _watchers.remove((threading.get_ident(), meet))
            if not _watchers:
                del hooks[_HOOK_KEY]
