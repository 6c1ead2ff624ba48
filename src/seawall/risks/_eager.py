"""Keeping `torch.compile` out of code that branches on values, which it would compile again for each batch."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from torch._compile import _disable_dynamo

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def eager(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Like ``torch.compiler.disable``, but a program that never loads the compiler is spared its two seconds."""
    hidden = _disable_dynamo(function)

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return (hidden if "torch._dynamo" in sys.modules else function)(*arguments, **keywords)

    return call
