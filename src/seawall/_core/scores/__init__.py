"""What a raw score means: the link to a quantity or to probabilities. It needs no torch."""

from seawall._core.scores._logits import IGNORED_TARGET, as_array, read_class_numbers, read_logits
from seawall._core.scores._objective import OBJECTIVES, Objective
from seawall._core.scores._probabilities import (
    LEAST_PROBABILITY,
    floored_log_probabilities,
    log_probabilities_of,
    output_count,
    outputs_of,
    probabilities_of,
    raw_scores_of,
    scores_of_probabilities,
)
