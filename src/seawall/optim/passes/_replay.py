"""Running a model more than once on a batch, without leaving a trace in its buffers or in the random streams."""

import random
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from seawall.optim.passes._parallel import is_sharded


class _SavedStreams:
    """The default random streams of Python, the CPU and the devices that these parameters are used on."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        # Under FSDP's CPU offload a parameter rests on the CPU, and is used on its mesh's current device.
        places = {each.device_mesh.device_type if is_sharded(each) else each.device for each in parameters}
        devices = {device for device in map(torch.device, places) if device.type != "cpu"}
        self._python, self._cpu = random.getstate(), torch.get_rng_state()
        self._devices = {device: torch.get_device_module(device).get_rng_state(device) for device in devices}

    def restore(self) -> None:
        random.setstate(self._python)
        torch.set_rng_state(self._cpu)
        for device, state in self._devices.items():
            torch.get_device_module(device).set_rng_state(state, device)


class SavedBuffers:
    """The buffers of modules, each as it was when the module was first met."""

    def __init__(self) -> None:
        self._met: set[nn.Module] = set()
        self._saved: list[tuple[nn.Module, str, Tensor, Tensor]] = []

    def meet(self, module: nn.Module) -> None:
        if module in self._met:
            return
        self._met.add(module)
        for name, buffer in module.named_buffers(recurse=False, remove_duplicate=False):
            if buffer.layout == torch.strided and not nn.parameter.is_lazy(buffer):
                self._saved.append((module, name, buffer, buffer.detach().clone()))
        for child in module.children():
            self.meet(child)

    @torch.no_grad()
    def restore(self) -> None:
        for module, name, buffer, copy in self._saved:
            if getattr(module, name, None) is not buffer:
                setattr(module, name, buffer)
            # Comparing waits for the device, so it is only for the buffers that it may be wrong to write to.
            if _is_surely_writable(buffer) or not torch.equal(buffer, copy):
                # Through data, so that a graph which holds the buffer can still run backward.
                (buffer.data if buffer.shape == copy.shape else buffer.resize_(copy.shape)).copy_(copy)


def _is_surely_writable(buffer: Tensor) -> bool:
    """A constant buffer may be an expanded view, an inference tensor, or lie in a read-only array or file."""
    is_plain = type(buffer) is Tensor and not buffer.is_inference() and 0 not in buffer.stride()
    return is_plain and buffer.untyped_storage().resizable()


_watchers: list[tuple[int, SavedBuffers]] = []  # each with its thread
_removers: list[Callable[[], object]] = []  # of the hook, while there are watchers
_watchers_lock = threading.Lock()
# A compiled model is compiled again whenever the keys of the global hooks change, and torch's own
# register_module_forward_pre_hook takes a new key each time. Its keys are not negative.
_HOOK_KEY = -1


def _before_forward(module: nn.Module, _: object) -> None:
    if not torch.compiler.is_compiling():
        _tell_watchers(module)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _tell_watchers(module: nn.Module, _: object = None) -> None:
    for thread, buffers in tuple(_watchers):
        if thread == threading.get_ident():
            buffers.meet(module)


def _add_hook() -> Callable[[], object]:
    """Return what removes it. Without the private names here and below, compiled models are only slower."""
    hooks = getattr(nn.modules.module, "_global_forward_pre_hooks", None)
    if hooks is None:
        return nn.modules.module.register_module_forward_pre_hook(_HOOK).remove
    hooks[_HOOK_KEY] = _HOOK
    return lambda: hooks.pop(_HOOK_KEY)


try:
    from torch._dynamo.eval_frame import skip_code
except ImportError:
    _HOOK = _tell_watchers  # which breaks the graph at every inner module
else:
    # After module.compile() the hook would be compiled as a frame of its own, and so see nothing.
    skip_code(_before_forward.__code__)
    _HOOK = _before_forward


@contextmanager
def watch(buffers: SavedBuffers) -> Iterator[None]:
    """Save the buffers of every module that this thread calls in the block. An optimizer may have no model."""
    with _watchers_lock:
        if not _watchers:
            _removers.append(_add_hook())
        _watchers.append((threading.get_ident(), buffers))
    try:
        with warnings.catch_warnings():
            # The hook also fires for a compiled module's wrapper, and that is how its buffers are found.
            warnings.filterwarnings("ignore", "Using `torch.compile.module.` when there are global hooks")
            yield
    finally:
        with _watchers_lock:
            _watchers.remove((threading.get_ident(), buffers))
            if not _watchers:
                _removers.pop()()


@contextmanager
def rehearsal(parameters: Iterable[Tensor]) -> Iterator[None]:
    """Wraps an evaluation before the one that counts, which then sees the same dropout masks and statistics."""
    streams, buffers = _SavedStreams(parameters), SavedBuffers()
    # An enclosing autocast keeps casts of the parameters, and the block may run at other values.
    torch.clear_autocast_cache()
    try:
        with watch(buffers):
            yield
    finally:
        streams.restore()
        buffers.restore()
        torch.clear_autocast_cache()
