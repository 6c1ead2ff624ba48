"""From files to typed columns, and from columns to the numbers that a model takes."""

from seawall.tables._encoder import Encoder, UnfamiliarLabels
from seawall.tables._export import safe_csv, safe_rows
from seawall.tables._habits import Habits
from seawall.tables._json_checks import expect, expect_list
from seawall.tables._labels import match_labels
from seawall.tables._leaks import leak_warnings
from seawall.tables._like import read_like, read_parts_for_model
from seawall.tables._long import LongTable
from seawall.tables._read import read_table
from seawall.tables._reading import Reading
from seawall.tables._screen import screen_columns
from seawall.tables._table import Table

__all__ = [
    "Encoder",
    "Habits",
    "LongTable",
    "Reading",
    "Table",
    "UnfamiliarLabels",
    "expect",
    "expect_list",
    "leak_warnings",
    "match_labels",
    "read_like",
    "read_parts_for_model",
    "read_table",
    "safe_csv",
    "safe_rows",
    "screen_columns",
]
