"""The folder that `fit` and `audit` write into."""

import hashlib
import re
from pathlib import Path

from seawall._core import InputError

MODEL_NAME, REPORT_NAME = "model.seawall", "report.html"
_STAMP = re.compile(rb"<!-- for the model with SHA-256 ([0-9a-f]{64}) -->")


def stamp_of(model: bytes) -> bytes:
    return f"\n<!-- for the model with SHA-256 {hashlib.sha256(model).hexdigest()} -->\n".encode()


def is_beside_another_report(model: Path) -> bool:
    """As a fit leaves them if it is killed between its two renames."""
    stamp = _STAMP.search(_content(model.with_name(REPORT_NAME))) if model.name == MODEL_NAME else None
    return stamp is not None and stamp[1].decode() != hashlib.sha256(_content(model)).hexdigest()


def fit_outputs(folder: Path) -> list[Path]:
    if _is_audit(_content(folder / REPORT_NAME)):
        raise InputError(f"{folder / REPORT_NAME} is an audit, which would be lost. Move it, or choose another --out.")
    return [folder / MODEL_NAME, folder / REPORT_NAME]


def audit_output(folder: Path) -> Path:
    """Beside a fit's report, and not in its place."""
    page = _content(folder / REPORT_NAME)
    return folder / ("audit.html" if (page and not _is_audit(page)) or (folder / MODEL_NAME).exists() else REPORT_NAME)


def _is_audit(page: bytes) -> bool:
    return b"<title>Audit" in page[:1000] and not _STAMP.search(page)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""
