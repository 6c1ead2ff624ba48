"""Where the table lies among the rows of a text file or a sheet, and what its columns are called."""

from seawall.tables.grid._grid import (
    column_names,
    data_rows,
    is_empty,
    named_rows,
    note_left_out,
    own_names,
    rows_equal_to,
)
from seawall.tables.grid._layout import (
    FOOTER_ROWS,
    SAMPLE_ROWS,
    Layout,
    find_layout,
    footer_length,
    looks_like_quantity,
)
