"""Telling the user of the steps that the device skipped."""

import warnings
from collections.abc import Sequence

from seawall._core import SkippedStepWarning
from seawall.optim.passes import refuse_unequal_ranks
from seawall.optim.steepest._guard import Trust
from seawall.optim.tensors import to_floats

_PERIOD = 20  # steps; a warning comes at most this late

NOT_FINITE = "a gradient is not finite, or so large that it overflows"


class Skip(Exception):
    """The step cannot be taken. The message says why."""


class LateChecks:
    """Keeps the verdicts of the steps that do not wait for the device, until it is time to read them."""

    def __init__(self) -> None:
        self._calls, self._skipped = 0, 0
        self._unread: list[Trust] = []

    def note(self, trust: Trust) -> bool:
        """Keep one more verdict, and return whether it is time to read: at the first step, and then once a period."""
        self._unread.append(trust)
        self._calls += 1
        return self._calls % _PERIOD == 1

    def read(self) -> int:
        """How many of the steps since the last reading were taken. If there were any, it waits for the device."""
        unread, self._unread = self._unread, []
        taken = count_taken(unread)
        self._skipped += len(unread) - taken
        return taken

    def warn(self) -> None:
        """Of the skipped steps that have been read."""
        skipped, self._skipped = self._skipped, 0
        if skipped:
            warn_of_skipped(NOT_FINITE, skipped)


def count_taken(verdicts: Sequence[Trust]) -> int:
    """Read the verdicts back, in one wait. Ranks that differ are refused."""
    differences = [each.ranks_differ for each in verdicts if each.ranks_differ is not None]
    flags = to_floats([*(each.is_taken for each in verdicts), *differences])
    if any(flags[len(verdicts) :]):
        refuse_unequal_ranks("DROSD")
    return flags[: len(verdicts)].count(True)


def warn_of_skipped(reason: str, count: int = 1) -> None:
    steps = "a step" if count == 1 else f"{count} steps"
    advice = "If this repeats, check the loss and the inputs, and raise any kappa or smoothness that you gave."
    message = f"DROSD skipped {steps} because {reason}. {advice}"
    warnings.warn(message, SkippedStepWarning, stacklevel=2)
