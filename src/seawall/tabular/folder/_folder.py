"""The folder that the commands write into."""

import hashlib
import itertools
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
    for title, what in (("Audit", "an audit"), ("Shift", "a report of a shift")):
        if _is_titled(_content(folder / REPORT_NAME), title):
            raise InputError(
                f"{folder / REPORT_NAME} is {what}, which would be lost. Move it, or choose another --out."
            )
    return [folder / MODEL_NAME, folder / REPORT_NAME]


def page_output(folder: Path, title: str) -> Path:
    """Beside another command's report, and not in its place."""
    page = _content(folder / REPORT_NAME)
    is_taken = (page and not _is_titled(page, title)) or (folder / MODEL_NAME).exists()
    return folder / (f"{title.lower()}.html" if is_taken else REPORT_NAME)


def unused_path(path: Path) -> Path:
    """A file of rows to label may have been labelled since."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())


def _is_titled(page: bytes, title: str) -> bool:
    return f"<title>{title}".encode() in page[:1000] and not _STAMP.search(page)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""
