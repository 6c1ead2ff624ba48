"""Keeping users' text from acting on a terminal."""

import unicodedata


def printable(text: object) -> str:
    """``text`` with control, direction and line-break characters spelled out as escapes."""
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") else character
        for character in str(text)
    )
