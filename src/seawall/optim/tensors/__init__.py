"""A model's tensors as one vector, whole or sharded: its norms, and the steepest direction under each."""

from seawall.optim.tensors._arithmetic import (
    check_real_tensor,
    joined,
    narrowed_like,
    parts_like,
    peak,
    power,
    to_floats,
    widened,
    working_dtype,
)
from seawall.optim.tensors._geometry import NORMS, Geometry, dual_norm, matrix_shape
from seawall.optim.tensors._layout import Layout
from seawall.optim.tensors._polar import check_method, polar
from seawall.optim.tensors._rough import rough_factors
from seawall.optim.tensors._samples import check_gradients, combine, slopes
from seawall.optim.tensors._shards import gradient_of, placed_like, shards_of, split_like
from seawall.optim.tensors._sharing import Indexed, map_wholes
