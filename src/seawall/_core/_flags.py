"""Messages are written with the commands' flags. A caller in Python gets them with arguments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from seawall._core._errors import InputError
from seawall._core._message import Message, message_of

ON_COMMAND_LINE = ContextVar("on_command_line", default=False)

_SWITCHES = ("header", "stream", "blind", "refit", "calibrated")
_FLAG = re.compile(
    r"(?<![\w'\"-])--(?:types '?(?P<column>[^=;]+?)=(?P<type>number|date|text|verbatim)'?"
    r"|(?P<no>no-)?(?P<name>[a-z][a-z-]+)"
    r"(?:=(?P<text>-?[\d.,]*\d)"
    r"| (?P<value>\d+|classification|regression|linear|trees|mean|point|comma|space|dmy|mdy|ymd)\b)?)"
)


def for_caller(message: str) -> str:
    return message if ON_COMMAND_LINE.get() or isinstance(message, Message) else _FLAG.sub(_as_argument, message)


@contextmanager
def errors_for_caller() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (for_caller(message_of(error)),)
        raise


def _as_argument(flag: re.Match[str]) -> str:
    if flag["column"]:
        return f'types={{"{flag["column"]}": "{flag["type"]}"}}'
    name, value = flag["name"].replace("-", "_"), flag["value"] or ""
    if flag["text"]:
        return f'{name}=["{flag["text"]}"]'
    if name in _SWITCHES:
        return f"{name}={not flag['no']}"
    return f"{name}={value}" if value.isdecimal() or not value else f'{name}="{value}"'
