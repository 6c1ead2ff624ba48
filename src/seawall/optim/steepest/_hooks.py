"""What this rank's backward passes add to the gradients, before DistributedDataParallel averages it away."""

import weakref
from collections.abc import Callable, Iterable
from functools import partial

from torch import Tensor
from torch.utils.hooks import RemovableHandle, unserializable_hook

from seawall.optim.tensors import working_dtype

Listener = Callable[[Tensor, Tensor], None]  # takes a parameter and what backward is about to add to its gradient


class BackwardHooks:
    """Tells a method of each gradient, for as long as the method's object lives."""

    def __init__(self, listener: Listener) -> None:
        self._listener = weakref.WeakMethod(listener)
        self._handles: dict[Tensor, RemovableHandle] = {}
        weakref.finalize(self, _remove, self._handles)

    def attach(self, parameters: Iterable[Tensor]) -> None:
        """Listen to those of the parameters that are new."""
        for parameter in parameters:
            if parameter.requires_grad and parameter not in self._handles:
                hook = unserializable_hook(partial(_tell, self._listener, weakref.ref(parameter)))
                self._handles[parameter] = parameter.register_hook(hook)


def _tell(listener: weakref.ref[Listener], parameter: weakref.ref[Tensor], gradient: Tensor | None) -> None:
    method, leaf = listener(), parameter()
    if method is not None and leaf is not None and gradient is not None:
        method(leaf, gradient.detach().to(working_dtype(gradient.dtype)).to_dense())


def _remove(handles: dict[Tensor, RemovableHandle]) -> None:
    for handle in handles.values():
        handle.remove()
