"""From a table to a model and its held-out evidence: read, split, select, protect, calibrate, report, save."""

from seawall.tabular.fit._demo import CREDIT, SUBGROUPS, TARGET, demo_table, write_demo_table
from seawall.tabular.fit._fit import fit_table
