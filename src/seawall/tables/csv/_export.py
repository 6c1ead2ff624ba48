"""Writing users' text so that it stays text."""

import polars as pl

from seawall._core import printable

_STARTS_LIKE_FORMULA = r"^\s*[-=+@＝＋－＠]|^[\t\r]"  # noqa: RUF001
_NUMBER = r"^ *[-+]?([0-9][0-9.,]*|[.,][0-9]+)([eE][-+]?[0-9]+)?%? *$"
_CODES = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {chr(code): printable(chr(code)) for code in _CODES if chr(code) not in "\t\n"}


def safe_csv(frame: pl.DataFrame) -> bytes:
    """CSV in which no name or cell is a formula to a spreadsheet, or a command to a terminal."""
    return safe_rows(pl.DataFrame({str(index): [name] for index, name in enumerate(frame.columns)})) + safe_rows(frame)


def safe_rows(frame: pl.DataFrame) -> bytes:
    """As `safe_csv`, without the header."""
    body = pl.DataFrame([_inert(column) if column.dtype == pl.String else column for column in frame])
    return body.write_csv(include_header=False).encode()


def _inert(text: pl.Series) -> pl.Series:
    text = text.str.replace_all("\r\n", "\n", literal=True).str.replace_many(_ESCAPES)
    is_formula = text.str.contains(_STARTS_LIKE_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(is_formula, text).alias(text.name)
