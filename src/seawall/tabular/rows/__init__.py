"""A table's rows with each column in its role, and the notes on them."""

from seawall.tabular.rows._errors import with_errors
from seawall.tabular.rows._later import labelled_rows, read_for_model, row_keys, warn_if_flattered, without_repeats
from seawall.tabular.rows._roles import Roles, find_listed
from seawall.tabular.rows._rows import (
    FEW_VALUES,
    MAX_CLASSES,
    TASKS,
    Rows,
    check_filled,
    find_classes,
    grouping_of,
    note_unusable,
    ranks_of,
    rows_of,
    sampled,
    targets_of,
    unusable_rows,
    usable_rows,
)
