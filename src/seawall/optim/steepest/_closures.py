"""Telling a user's closure from a framework's."""

from collections.abc import Callable
from functools import partial


def may_repeat(closure: Callable[[], object] | None) -> bool:
    """Lightning always passes a closure. Its own holds one micro-batch of several, and logs and clips as it runs."""
    inner: object = closure
    if isinstance(closure, partial) and _is_lightnings(closure.func) and closure.args:
        inner = closure.args[-1]
    return closure is not None and not _is_lightnings(inner)


def _is_lightnings(function: object) -> bool:
    return (getattr(function, "__module__", None) or "").partition(".")[0] in ("lightning", "pytorch_lightning")
