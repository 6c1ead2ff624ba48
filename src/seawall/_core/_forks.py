"""A forked process inherits its parent's pools of threads without the threads, and would wait on them for ever."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from seawall._core._errors import InputError


@dataclass
class _State:
    is_forked: bool = False
    has_lost_polars: bool = False  # whether Polars' pool was started before this process was forked
    polars_is_running: bool = False  # when this process last forked


_STATE = _State()


def is_forked() -> bool:
    return _STATE.is_forked


def check_polars_can_run() -> None:
    """Unlike OpenMP, Polars cannot be told to do without its pool."""
    if _STATE.has_lost_polars:
        raise InputError(
            "This process was forked from one that had already used Polars, so reading a table here would hang. "
            'Start workers with multiprocessing.get_context("spawn"), or fork them before any table is read.'
        )


def _before_fork() -> None:
    with contextlib.suppress(OSError):  # a thread may end meanwhile
        names = (path.read_text() for path in Path("/proc/self/task").glob("*/comm"))
        _STATE.polars_is_running = any(re.match(r"polars-\d", name) for name in names)


def _after_fork() -> None:
    _STATE.is_forked = True
    _STATE.has_lost_polars |= _STATE.polars_is_running


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
