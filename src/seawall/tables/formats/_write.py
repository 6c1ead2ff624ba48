"""Writing users' text so that it stays text, and undoing that when the file is read again."""

import json
from typing import Any

import polars as pl

from seawall._core import Note, quoted
from seawall.tables.cells import SPELLED_CONTROLS
from seawall.tables.formats._plain import as_text

_STARTS_LIKE_FORMULA = r"^\s*[-=+@＝＋－＠]|^[\t\r]"  # noqa: RUF001
_NUMBER = r"^ *[-+]?([0-9][0-9.,]*|[.,][0-9]+)([eE][-+]?[0-9]+)?%? *$"


def safe_csv(frame: pl.DataFrame, separator: str = ",") -> bytes:
    """Write CSV in which no name or cell is a formula to a spreadsheet, or a command to a terminal."""
    header = pl.DataFrame({str(index): [name] for index, name in enumerate(frame.columns)})
    return safe_rows(header, separator) + safe_rows(frame, separator)


def safe_rows(frame: pl.DataFrame, separator: str = ",") -> bytes:
    """Write as `safe_csv` does, but without the header."""
    body = pl.DataFrame([_inert(column) if column.dtype == pl.String else column for column in map(_writable, frame)])
    return body.write_csv(include_header=False, separator=separator).encode()


def escape_notes(frame: pl.DataFrame) -> list[Note]:
    """Write a note for each column whose cells `safe_csv` changes."""
    texts = (column for column in map(_writable, frame) if column.dtype == pl.String)
    return [
        Note(
            f"Escaped the cells of {quoted(column.name)} that a spreadsheet or a terminal would run, so other programs "
            "may not match them with the input. Parquet and JSON Lines keep cells exact.",
            column=column.name,
        )
        for column in texts
        if not _inert(column).equals(column)
    ]


def unescaped(text: pl.Series) -> pl.Series:
    """Remove the apostrophe that `safe_csv` puts before a formula."""
    has_apostrophe = text.str.starts_with("'")
    if not has_apostrophe.any():
        return text
    return text.str.slice(1).zip_with(has_apostrophe & _is_formula(text), text)


def for_json(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([_writable(column) for column in frame])


def _writable(column: pl.Series) -> pl.Series:
    """Make the column text, without loss, where polars would write no CSV or could write a formula."""
    dtype = column.dtype
    if dtype == pl.Binary:
        return pl.Series(column.name, [None if cell is None else as_text(cell) for cell in column], pl.String)
    if dtype.is_nested():
        cells = column.to_list()
        texts = [
            None if cell is None else json.dumps(_with_text_keys(cell), ensure_ascii=False, default=as_text)
            for cell in cells
        ]
        return pl.Series(column.name, texts, pl.String)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone is not None:
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
    if dtype == pl.Time:
        return column.dt.to_string("%H:%M:%S%.f")
    if dtype == pl.Duration:
        per_second = {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(dtype, "time_unit", "us")]
        return column.to_physical() / per_second
    return column.cast(pl.String) if dtype in (pl.Categorical, pl.Enum, pl.Null) else column


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {as_text(key): _with_text_keys(each) for key, each in value.items()}
    return list(map(_with_text_keys, value)) if isinstance(value, list) else value


def _inert(text: pl.Series) -> pl.Series:
    text = text.str.replace_all("\r\n", "\n", literal=True).str.replace_many(SPELLED_CONTROLS)
    return ("'" + text).zip_with(_is_formula(text), text).alias(text.name)


def _is_formula(text: pl.Series) -> pl.Series:
    """A cell that already has apostrophes before a formula gets one more, so that the escape can be undone."""
    bare = text.str.strip_chars_start("'")
    return bare.str.contains(_STARTS_LIKE_FORMULA) & ~bare.str.contains(_NUMBER)
