"""Noticing a backward pass that adds to the last step's gradient."""

import weakref
from collections.abc import Sequence

from torch import Tensor
from torch.utils.hooks import RemovableHandle, unserializable_hook


class StaleGradients:
    """Watches one parameter from a step to the next.

    Only the moment before backward adds to ``.grad`` can tell, since there are many ways to zero it, some in place.
    """

    def __init__(self) -> None:
        self._handles: list[RemovableHandle] = []
        self._found: list[Tensor] = []
        self._turn = 0
        weakref.finalize(self, _remove, self._handles)

    def watch_next(self, parameters: Sequence[Tensor]) -> None:
        """Call it once the gradients have been used. It takes the parameters in turn, since a batch may miss some."""
        self.forget()
        self._turn += 1
        parameter = parameters[-self._turn % len(parameters)]
        if not (parameter.requires_grad and parameter.is_leaf):
            return
        owner, used, found = weakref.ref(parameter), weakref.ref(parameter.grad), self._found
        held: list[Tensor] = []
        waiting = True

        def before(_: Tensor) -> None:  # torch.autograd.grad comes here too, and adds nothing
            leaf, gradient = owner(), used()
            held.clear()
            if waiting and leaf is not None and gradient is not None and leaf.grad is gradient:
                held.append(gradient.to_dense().any())

        def after(_: Tensor) -> None:
            nonlocal waiting
            waiting = False
            found.extend(held)

        self._handles.append(parameter.register_hook(unserializable_hook(before)))
        self._handles.append(parameter.register_post_accumulate_grad_hook(after))

    def were_added_to(self) -> bool:
        """Whether backward found the used gradient still there. It ends the watch."""
        found = any(map(bool, self._found))
        self.forget()
        return found

    def forget(self) -> None:
        _remove(self._handles)
        self._found.clear()


def _remove(handles: list[RemovableHandle]) -> None:
    while handles:
        handles.pop().remove()
