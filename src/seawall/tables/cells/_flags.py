"""The flag that a message offers for a column."""

import shlex


def type_flag(column: str, kind: str) -> str:
    return f"--types {shlex.quote(f'{column}={kind}')}"
