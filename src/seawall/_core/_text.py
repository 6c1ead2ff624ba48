"""Keeping users' text from acting on a terminal."""

import unicodedata

_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"  # part of emoji, and of Persian and Indic words


def printable(text: object) -> str:
    """``text`` with control, direction and line-break characters spelled out as escapes."""
    return "".join(ascii(character)[1:-1] if _acts(character) else character for character in str(text))


def _acts(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") and character not in _JOINERS
