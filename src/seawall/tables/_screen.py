"""Columns that a model should not learn from."""

import polars as pl

_FEWEST_ROWS = 20
_NEARLY_ALL = 0.95


def screen_columns(frame: pl.DataFrame) -> tuple[list[str], list[str]]:
    """The feature columns worth keeping, and a note on each of the others."""
    reasons = {column.name: _reason_to_set_aside(column) for column in frame}
    notes = [f"Set aside {name!r}: {reason}." for name, reason in reasons.items() if reason]
    return [name for name, reason in reasons.items() if not reason], notes


def _reason_to_set_aside(column: pl.Series) -> str | None:
    values = column.drop_nulls()
    if values.is_empty():
        return "it is empty"
    if column.n_unique() == 1:
        return "it is the same in every row"
    if len(values) >= _FEWEST_ROWS and column.dtype == pl.String and values.n_unique() > _NEARLY_ALL * len(values):
        return "nearly every row has its own text, as with an identifier"
    return None
