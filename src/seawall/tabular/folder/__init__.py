"""The files of an output folder."""

from seawall.tabular.folder._folder import (
    MODEL_NAME,
    REPORT_NAME,
    fit_outputs,
    is_beside_another_report,
    page_output,
    stamp_of,
    unused_path,
)
