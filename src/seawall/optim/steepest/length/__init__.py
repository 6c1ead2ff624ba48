"""The length of a step when the curvature is measured."""

from seawall.optim.steepest.length._curvature import first_curvature_memory, measure_curvature, probe_is_due
from seawall.optim.steepest.length._length import (
    AVERAGED_SHARE,
    PROBED,
    REPEATED,
    effective_curvature,
    first_length_memory,
    note_fall,
    note_schedule,
    trusted_share,
    uses_run_length,
)
from seawall.optim.steepest.length._probe import Probe
from seawall.optim.steepest.length._repeats import Repeats
