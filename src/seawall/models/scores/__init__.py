"""Raw scores of trees, and the probabilities of any scores, without torch."""

from seawall.models.scores._tree_arrays import arrays_of, text_of
