"""One reading of a table: the user's options, an earlier table's defaults, names and limits."""

from seawall.tables.reading._defaults import CellHabits, StoredReadOptions
from seawall.tables.reading._job import Job, is_missing_marker
from seawall.tables.reading._limits import (
    MAX_BYTES,
    MAX_CELL_LENGTH,
    MAX_LINE_BYTES,
    MAX_SHEET_CELLS,
    check_size,
    refuse_long_cell,
    unpacked_limit,
)
from seawall.tables.reading._names import distinct_names, match_names, name_key, position_name
from seawall.tables.reading._options import DELIMITER_NAMES, ReadOptions
from seawall.tables.reading._parts import Parts
