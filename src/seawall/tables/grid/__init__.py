"""Where the table lies among the rows of a text file or a sheet, and what its columns are called."""

from seawall.tables.grid._grid import (
    column_names,
    data_rows,
    is_empty,
    named_rows,
    note_left_out,
    rows_equal_to,
    stored_names,
)
from seawall.tables.grid._layout import (
    FOOTER_ROWS,
    SAMPLE_ROWS,
    Layout,
    find_layout,
    footer_length,
    looks_like_quantity,
)
from seawall.tables.grid._skipped import lines_above, remember_skipped, rows_below
