"""CSV and its relatives."""

from seawall.tables.csv._delimited import delimited_parts, read_delimited
