"""An audit as terminal tables, JSON, plots and one HTML page."""

from seawall.report._audit import Audit
from seawall.report._comparison import Comparison, Evidence
from seawall.report._grids import Candidate, Importance
from seawall.report._write import page_of, write_report
