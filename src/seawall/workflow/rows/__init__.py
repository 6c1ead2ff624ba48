"""A table's rows with each column in its role, and the notes on them."""

from seawall.workflow.rows._notes import Log, Notes
from seawall.workflow.rows._roles import Roles
from seawall.workflow.rows._rows import (
    FEW_VALUES,
    MAX_CLASSES,
    MAX_SUBGROUPS,
    TASKS,
    Rows,
    check_filled,
    find_classes,
    note_unusable,
    ranks_of,
    rows_of,
    subgroup_names,
    subgroups_of,
    targets_of,
    too_many_subgroups,
    unusable_rows,
    usable_rows,
)
