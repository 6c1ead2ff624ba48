"""How two tables differ."""

from seawall.evaluation.shift._columns import ColumnShift, column_shift
from seawall.evaluation.shift._overlap import LEAST_OVERLAP, Overlap, is_covered
