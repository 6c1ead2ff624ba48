"""What a job learns about its data: told as it happens, and kept for the report."""

import sys
import traceback
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager

from seawall._core._errors import DataWarning
from seawall._core._message import Message, Note, Option, Private, message_of

Log = Callable[[str], None]

_WARNING = "Warning: "


class Notes:
    """Each note goes to ``log``. Without one, a note that puts the result in doubt is a `DataWarning`."""

    def __init__(self, log: Log | None) -> None:
        self.lines: list[str] = []
        self._log = log

    @classmethod
    def silent(cls) -> "Notes":
        return cls(lambda _: None)

    def __call__(self, *parts: str | Option | Private) -> None:
        """Take one finished note, or the parts of one."""
        line = parts[0] if len(parts) == 1 and isinstance(parts[0], str) else Message(*parts)
        self.lines.append(line)
        if self._log is not None:
            self._log(line)
        elif isinstance(line, Note) and line.casts_doubt:
            warnings.warn(line.removeprefix(_WARNING), DataWarning, stacklevel=_level_of_caller())

    def warn(self, *parts: str | Option | Private) -> None:
        """Note something that puts the result in doubt."""
        self(Note(_WARNING, *parts, casts_doubt=True))

    def extend(self, lines: Iterable[str], prefix: str = "") -> None:
        for line in lines:
            self(line.after(prefix) if isinstance(line, Note) else Message(prefix, line))

    def forget_columns(self, names: Collection[str]) -> None:
        """Keep the notes on these columns' cells out of the report."""
        self.lines[:] = [line for line in self.lines if not (isinstance(line, Note) and line.column in names)]

    @contextmanager
    def recording_warnings(self) -> Iterator[None]:
        """Keep other warnings for the report too, and still raise them."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
        for each in {str(each.message): each for each in caught}.values():
            if isinstance(each.message, Warning) and each.category is not DataWarning:
                self.lines.append(Message(_WARNING, message_of(each.message)))
            warnings.warn(each.message, stacklevel=_level_of_caller())


def _level_of_caller() -> int:
    """The ``stacklevel`` at which a warning points to the user's own line."""
    frames = traceback.walk_stack(sys._getframe(1))
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames)
    return next((level for level, name in enumerate(packages, 1) if name not in ("seawall", "contextlib")), 1)
