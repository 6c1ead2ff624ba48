"""Every source of a table, as named columns of cells."""

from seawall.tables.formats._detect import cells_in_parts, read_cells, refuse_unused_overrides, source_name
from seawall.tables.formats._frames import from_polars, plain
from seawall.tables.formats._parquet import MAGIC, scanned
