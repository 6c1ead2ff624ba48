"""Users' text in messages, and keeping it from acting on a terminal."""

import unicodedata
from collections.abc import Iterable

_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"  # part of emoji, and of Persian and Indic words


def printable(text: object) -> str:
    """``text`` with control, direction and line-break characters spelled out as escapes."""
    return "".join(ascii(character)[1:-1] if _acts(character) else character for character in str(text))


def _acts(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") and character not in _JOINERS


def quoted(text: object) -> str:
    """A cell or name as a message shows it."""
    return repr(text if len(str(text)) <= 60 else f"{str(text)[:57]}...")


def listed(items: Iterable[object], most: int = 5) -> str:
    every = list(items)
    return ", ".join(map(quoted, every[:most])) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
