"""CSV and its relatives."""

from seawall.tables.csv._delimited import delimited_parts, read_delimited
from seawall.tables.csv._export import safe_csv, safe_rows
