"""Results go to stdout, and notes and progress to stderr."""

import json
import shutil
import sys
from typing import Any

from seawall._core import for_command_line, printable

_CLEAR_LINE = "\r\x1b[K"


def note(text: str) -> None:
    start = _CLEAR_LINE if sys.stderr.isatty() else ""
    print(start + printable(for_command_line(text)), file=sys.stderr, flush=True)


def progress(text: str) -> None:
    """On a terminal each step replaces the last, and in a log each has its line."""
    if not sys.stderr.isatty():
        note(text)
        return
    line = printable(for_command_line(text))[: shutil.get_terminal_size().columns - 1]
    print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)


def result(text: str) -> None:
    """Print it even where the terminal's encoding lacks some of the user's letters."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, errors="backslashreplace").decode(encoding), flush=True)


def json_result(figures: dict[str, Any]) -> None:
    result(json.dumps(figures, indent=2, allow_nan=False))
