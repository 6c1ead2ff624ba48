"""What an audit measures."""

from seawall.evaluation.audit._findings import Findings
