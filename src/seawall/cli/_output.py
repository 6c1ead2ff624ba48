"""Results go to stdout, and notes and progress to stderr."""

import sys

from seawall._core._text import printable


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
