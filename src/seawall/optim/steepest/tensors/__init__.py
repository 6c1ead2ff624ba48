"""A model's tensors as one vector, whole or sharded: its norms, and the steepest direction under each."""

from seawall.optim.steepest.tensors._arithmetic import (
    check_real_tensor,
    extremes,
    joined,
    narrowed_like,
    peak,
    peak_of,
    power,
    products,
    runs_of,
    to_floats,
    widened,
    working_dtype,
)
from seawall.optim.steepest.tensors._geometry import NORMS, Geometry, dual_norm
from seawall.optim.steepest.tensors._layout import Layout
from seawall.optim.steepest.tensors._polar import check_method, polar
from seawall.optim.steepest.tensors._samples import check_gradients, combine, slopes
from seawall.optim.steepest.tensors._shards import gradient_of, placed_like, shards_of, split_like
