"""Optimizers: the double-step family for risks, and DROSD for noisy gradients."""

from seawall.optim import dual, steepest
from seawall.optim.dual import *  # noqa: F403
from seawall.optim.steepest import *  # noqa: F403

__all__: list[str] = []
__all__ += dual.__all__
__all__ += steepest.__all__
