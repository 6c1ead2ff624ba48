"""A new table's rows, as a saved model takes them. `shift` and `adapt` share this."""

from seawall.tabular.new_rows._reading import labelled_rows, read_for_model, warn_if_flattered, weights_in
from seawall.tabular.new_rows._repeats import row_keys, without_repeats
