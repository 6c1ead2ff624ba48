"""Sources whose columns come with names and types: data frames, dicts and JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from seawall._core import InputError, check_unmasked, quoted
from seawall.tables.formats._plain import from_pandas_column, from_values, plain
from seawall.tables.grid import stored_names
from seawall.tables.reading import Job, check_size, distinct_names


def plain_frame(frame: Any) -> pl.DataFrame:
    """A pandas or polars frame as Int64, Float64, String, Date and Datetime columns, with no guess and every row.

    NaN and infinities are null, booleans are "true" and "false", and a pandas index is left out.
    """
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    columns = list(map(plain, frame)) if isinstance(frame, pl.DataFrame) else _pandas_columns(frame)
    finite = (each.set(each.is_infinite(), None) if each.dtype == pl.Float64 else each for each in columns)
    return pl.DataFrame(dict(zip(distinct_names(_as_names(frame.columns))[0], finite, strict=True)))


def from_polars(frame: pl.DataFrame, job: Job) -> pl.DataFrame:
    return assemble([plain(column) for column in frame], frame.columns, job)


def from_pandas(frame: Any, job: Job) -> pl.DataFrame:
    check_size(job.name, *frame.shape)
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named_levels) if named_levels else frame
    return assemble(_pandas_columns(frame), _as_names(frame.columns), job)


def from_dict(table: Mapping[Any, Any], job: Job) -> pl.DataFrame:
    """One row, or a column under each name."""
    lengths = {name: len(value) if _is_column(value) else None for name, value in table.items()}
    if set(lengths.values()) <= {None}:
        return from_rows([table], job)
    if len(set(lengths.values())) > 1:
        examples = list({length: name for name, length in lengths.items()}.items())[:2]
        sizes = (f"{quoted(name)} " + ("is one value" if n is None else f"has length {n:,}") for n, name in examples)
        raise InputError(
            f"{job.name} is a dict in which {' and '.join(sizes)}. Give one value under each name for a single row, "
            "or columns of one length."
        )
    return assemble([_column(str(name), values) for name, values in table.items()], _as_names(table), job)


def from_rows(rows: Sequence[Mapping[Any, Any]], job: Job) -> pl.DataFrame:
    names = list({name: None for row in rows for name in row})
    check_size(job.name, len(rows), len(names))
    return assemble([from_values([row.get(name) for row in rows]) for name in names], _as_names(names), job)


def read_json(content: bytes, job: Job) -> pl.DataFrame:
    """JSON Lines, or one array of objects. polars' reader fails on a key whose type changes."""
    text, decoder, rows, end = content.decode("utf-8-sig").rstrip(), json.JSONDecoder(strict=False), [], 0
    while end < len(text):
        while text[end] in " \t\r\n":
            end += 1
        try:
            value, end = decoder.raw_decode(text, end)
        except (ValueError, RecursionError) as error:
            line = getattr(error, "lineno", text.count("\n", 0, end) + 1)
            raise InputError(f"{job.name}: line {line:,} is not valid JSON. Correct it or remove it.") from error
        rows += value if isinstance(value, list) else [value]
    if not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{job.name} holds JSON values that are not objects. Write one object for each row.")
    return from_rows(rows, job)


def assemble(columns: list[pl.Series], names: Sequence[str], job: Job) -> pl.DataFrame:
    if not columns:
        raise InputError(f"{job.name} is empty. Give a table with at least one column.")
    check_size(job.name, len(columns[0]), len(columns))
    return pl.DataFrame(dict(zip(stored_names(names, job), columns, strict=True)))


def _pandas_columns(frame: Any) -> list[pl.Series]:
    return [from_pandas_column(column) for _, column in frame.items()]


def _as_names(keys: Iterable[Any]) -> list[str]:
    return [" ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in keys]


def _is_column(value: Any) -> bool:
    return isinstance(value, list | tuple | range | pl.Series) or getattr(value, "ndim", 0) > 0


def _column(name: str, values: Any) -> pl.Series:
    check_unmasked(quoted(name), values)
    if getattr(values, "ndim", 1) > 1:
        raise InputError(f"{quoted(name)} must hold one value for each row, got shape {values.shape}. Split it.")
    if isinstance(values, pl.Series):
        return plain(values)
    if hasattr(values, "iloc"):
        return from_pandas_column(values)
    is_tensor = hasattr(values, "detach")
    return from_values(values.tolist() if is_tensor else list(values))
