"""Where a model fails, from its held-out losses."""

from seawall.evaluation._estimate import Estimate, Sample, estimate, paired_gain
from seawall.evaluation._findings import Findings

__all__ = ["Estimate", "Findings", "Sample", "estimate", "paired_gain"]
