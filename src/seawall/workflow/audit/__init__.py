"""The audit of arrays, and of a table of predictions."""

from seawall.workflow.audit._arrays import audit, make_audit
from seawall.workflow.audit._predictions import Question
from seawall.workflow.audit._table import audit_table
