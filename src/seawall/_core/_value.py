"""The base of small immutable objects, such as risks."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Self

from seawall._core._checks import check_choice
from seawall._core._errors import InputError


def argument_names(kind: type[Any]) -> tuple[str, ...]:
    """The named arguments of a class."""
    return _names_after_self(kind.__init__)


@functools.cache
def _names_after_self(method: Callable[..., None]) -> tuple[str, ...]:
    parameters = list(inspect.signature(method).parameters.values())[1:]
    return tuple(each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))


class Value:
    """Comparable, hashable and picklable, with a repr that rebuilds it.

    A subclass stores each argument of its ``__init__`` under the same name, and anything else under a name
    that starts with an underscore. An attribute can be set only once.
    """

    def __setattr__(self, name: str, value: object) -> None:
        known = name.startswith("_") or any(name in argument_names(kind) for kind in type(self).__mro__)
        if name in self.__dict__ or not known:
            raise AttributeError(
                f"{type(self).__name__} is immutable, so {name} cannot be set. Use .replace() for a changed copy. "
                "In __init__, start a name that is not an argument with an underscore."
            )
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable.")

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in argument_names(type(self))}

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed."""
        arguments = self._arguments()
        for name in changes:
            if not arguments:
                raise InputError(f"{self!r} has no arguments, so {name} cannot be set.")
            check_choice(f"An argument of {type(self).__name__}", name, arguments)
        return type(self)(**(arguments | changes))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and type(other) is type(self) and other._arguments() == self._arguments()

    def __hash__(self) -> int:
        return hash((type(self), *self._arguments().values()))

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._arguments().items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"
