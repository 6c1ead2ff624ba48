"""From files to typed columns, and from columns to the numbers that a model takes."""

from seawall.tables._draw import Draw
from seawall.tables._later import cells_as_written, read_beside, read_later_table, read_parts_for_model, respelled
from seawall.tables._long import LongTable
from seawall.tables._read import read_table
from seawall.tables._table import Table
from seawall.tables.cells import (
    are_one_label,
    label_keys,
    looks_like_date,
    looks_like_number,
    match_labels,
    tells_apart,
    truths,
    type_name,
)
from seawall.tables.features import (
    Category,
    Encoder,
    Profile,
    Strays,
    Typed,
    UnfamiliarLabels,
    clipped,
    leak_warnings,
    screen_columns,
)
from seawall.tables.formats import as_written, for_json, safe_csv, safe_rows, source_name
from seawall.tables.reading import Reading, ReadingDefaults, is_marker, match_names
