"""An audit as terminal tables, JSON, plots and one HTML page."""

from seawall.report._audit import Audit
from seawall.report._comparison import Candidate, Comparison
from seawall.report._write import write_report

__all__ = ["Audit", "Candidate", "Comparison", "write_report"]
