"""The base of small immutable objects, such as risks."""

import inspect
from typing import Any, Self

from seawall._core._checks import check_choice


class Value:
    """Comparable, hashable and picklable, with a repr that rebuilds it.

    A subclass stores each argument of its ``__init__`` under the same name. An attribute can be set only once.
    """

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise AttributeError(f"{type(self).__name__} is immutable. Use .replace({name}=...) to get a changed copy.")
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable.")

    def _arguments(self) -> dict[str, Any]:
        parameters = list(inspect.signature(type(self).__init__).parameters.values())[1:]
        return {
            parameter.name: getattr(self, parameter.name)
            for parameter in parameters
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed."""
        arguments = self._arguments()
        for name in changes:
            if not arguments:
                raise TypeError(f"{self!r} has no arguments, so {name} cannot be set.")
            check_choice(f"An argument of {type(self).__name__}", name, arguments)
        return type(self)(**(arguments | changes))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and type(other) is type(self) and other._arguments() == self._arguments()

    def __hash__(self) -> int:
        return hash((type(self), *self._arguments().values()))

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._arguments().items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"
