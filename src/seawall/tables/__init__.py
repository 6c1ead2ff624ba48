"""From files to typed columns, and from columns to the numbers that a model takes."""

from seawall.tables._encoder import Encoder
from seawall.tables._read import read_table
from seawall.tables._table import Table

__all__ = ["Encoder", "Table", "read_table"]
