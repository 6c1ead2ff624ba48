"""A table's rows with each column in its role, and the notes on them."""

from seawall.workflow.rows._notes import Log, Notes
from seawall.workflow.rows._roles import Roles, find_listed
from seawall.workflow.rows._rows import (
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
    targets_of,
    unusable_rows,
    usable_rows,
)
