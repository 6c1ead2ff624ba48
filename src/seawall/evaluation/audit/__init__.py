"""What an audit measures."""

from seawall.evaluation.audit._findings import Findings
from seawall.evaluation.audit._subgroup import Subgroup
from seawall.evaluation.audit._versus import Difference
