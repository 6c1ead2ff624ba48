"""An audit as terminal tables, JSON, plots and one HTML page."""

from seawall.report._adaptation import Adaptation
from seawall.report._audit import Audit
from seawall.report._comparison import Comparison, Evidence
from seawall.report._grids import Candidate, Importance
from seawall.report._shift import Cost, LossParts, Shift
from seawall.report._travel import LeftOut, Travel
from seawall.report._write import page_of, write_report
