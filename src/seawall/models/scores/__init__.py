"""Raw scores of trees, and the probabilities of any scores, without torch."""

from seawall.models.scores._arrays import Arrays, checked_array
from seawall.models.scores._forest import Forest, is_wide
from seawall.models.scores._probabilities import log_probabilities_of, output_count, probabilities_of, raw_scores_of
from seawall.models.scores._side_trees import SideTrees, arrays_of_forest
from seawall.models.scores._tree_arrays import arrays_of
