"""Raw scores of trees, and the probabilities of any scores, without torch."""

from seawall.estimators.scores._arrays import Arrays, checked_array
from seawall.estimators.scores._forest import Forest, is_wide
from seawall.estimators.scores._probabilities import log_probabilities_of, output_count, probabilities_of, raw_scores_of
from seawall.estimators.scores._side_trees import SideTrees, arrays_of_forest
from seawall.estimators.scores._tree_arrays import arrays_of
