"""The files of an output folder."""

from seawall.workflow.folder._folder import (
    MODEL_NAME,
    REPORT_NAME,
    audit_output,
    fit_outputs,
    is_beside_another_report,
    stamp_of,
)
