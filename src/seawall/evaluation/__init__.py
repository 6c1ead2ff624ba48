"""Where a model fails, from its held-out losses."""

from seawall.evaluation._estimate import ENOUGH_ROWS, Estimate, Gain, Sample, estimate, mean_estimate, paired_gain
from seawall.evaluation._intervals import Z95, standard_error
from seawall.evaluation._outcomes import Outcomes, of_labels, of_numbers, of_probabilities
from seawall.evaluation._rivals import constant_losses, is_guessing, skill, softened
