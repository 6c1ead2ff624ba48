"""An audit as terminal tables, JSON, plots and one HTML page."""

from seawall.report._audit import Audit
from seawall.report._comparison import Comparison
from seawall.report._grids import Candidate
from seawall.report._write import REPORT_NAME, page_of, write_report
