"""Features for trees: numbers, codes of levels and NaN."""

import datetime
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from seawall._core import InputError, is_frame, is_missing, refuse, suggestion

Levels = dict[int, list[Any]]


def find_categorical(X: Any, wanted: Any) -> list[int]:
    """The positions of the columns that hold levels."""
    names = list(X.columns) if is_frame(X) else []
    kinds = [str(dtype).lower() for dtype in X.dtypes] if names else []
    for name, kind in zip(names, kinds, strict=True):
        if kind.startswith(("date", "time", "dura", "period")):
            raise _holds_dates(name)
    if wanted is None:
        return [at for at, kind in enumerate(kinds) if _holds_levels(_column(X, at), kind)]
    if isinstance(wanted, str) or not np.iterable(wanted):
        refuse("categorical_features", "None, or a list of names, positions or booleans", wanted)
    wanted, width = list(wanted), np.shape(X)[-1]
    if len(wanted) == width and all(isinstance(each, bool | np.bool_) for each in wanted):
        return np.flatnonzero(wanted).tolist()
    return sorted({_position_of(each, names, width) for each in wanted})


def _position_of(column: Any, names: list[Any], width: int) -> int:
    if isinstance(column, str) and column in names:
        return names.index(column)
    if not isinstance(column, int | np.integer) or isinstance(column, bool) or not 0 <= column < width:
        refuse("Each of categorical_features", "a column of X", column, suggestion(str(column), map(str, names)))
    return int(column)


def _holds_levels(column: Any, kind: str) -> bool:
    """The values decide, unless the type says that they are categories."""
    if kind.startswith(("categor", "enum", "dictionary")):
        return True
    if not kind.startswith(("object", "str", "large_", "binary")):
        return False
    values = [value for value in dict.fromkeys(column.to_list()) if not is_missing(value)]
    if any(isinstance(value, datetime.date | datetime.time | datetime.timedelta) for value in values):
        raise _holds_dates(column.name)
    return not (values and all(isinstance(value, Number | np.bool_) for value in values))


def _holds_dates(name: Any) -> InputError:
    return InputError(f"The column {name!r} holds dates or times. Turn it into numbers, or use seawall.fit_table.")


def learn_levels(frame: Any, categorical: list[int]) -> Levels:
    """Each categorical column's levels, in order of appearance."""
    return {
        j: [level for level in dict.fromkeys(_column(frame, j).to_list()) if not is_missing(level)] for j in categorical
    }


def encode(X: Any, levels: Levels) -> np.ndarray:
    """Numbers and codes. A missing or unseen level is NaN."""
    table = X if is_frame(X) else np.asarray(X, dtype=object)
    encoded = np.empty(table.shape)
    for position in range(table.shape[1]):
        column = _column(table, position)
        if position in levels:
            encoded[:, position] = _level_codes(np.asarray(column, dtype=object).tolist(), levels[position])
            continue
        try:
            encoded[:, position] = column.to_numpy(float, na_value=np.nan) if hasattr(column, "iloc") else column
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Column {position} of X is not numeric ({error}). Convert it, or list it in categorical_features."
            ) from error
    return encoded


def _level_codes(values: list[Any], levels: list[Any]) -> list[float]:
    """A code is the same level whether this table holds it as a number or as its text."""
    codes = {level: float(code) for code, level in enumerate(levels)}
    by_text = {_as_text(level): code for level, code in codes.items()}
    known = {
        value: codes.get(value, by_text.get(_as_text(value), np.nan)) for value in set(values) if not is_missing(value)
    }
    return [known.get(value, np.nan) for value in values]


def _as_text(level: Any) -> str:
    return str(level).removesuffix(".0") if isinstance(level, float) else str(level)


def check_codes(X: Any, categorical: list[int]) -> None:
    """In an array, levels must be numbered already."""
    for position in categorical:
        codes = X[:, [position]].data if scipy.sparse.issparse(X) else X[:, position]
        if not (np.isnan(codes) | ((codes >= 0) & (codes < 1 << 20) & (codes == codes.round()))).all():
            raise InputError(
                f"Column {position} of X is categorical, so it must hold whole numbers from 0 to about a million, "
                "or NaN. Number its levels, or pass a data frame."
            )


def _column(table: Any, position: int) -> Any:
    column = table.iloc[:, position] if hasattr(table, "iloc") else table[:, position]
    if str(column.dtype).startswith("string_view"):  # which pandas cannot convert
        return pl.Series(str(column.name), column.array.__arrow_array__().to_pylist())
    return column


def read_trends(X: Any, constraints: Any, categorical: list[int]) -> list[int]:
    """1, 0 or -1 for each column."""
    if constraints is None:
        return []
    width, trends = np.shape(X)[-1], constraints
    if isinstance(constraints, Mapping):
        columns: list[Any] = list(X.columns) if is_frame(X) else []
        trends = [0] * width
        for key, trend in constraints.items():
            if key not in columns and key not in range(width):
                refuse(
                    "Each key of monotone_constraints", "a column of X", key, suggestion(str(key), map(str, columns))
                )
            trends[columns.index(key) if key in columns else key] = trend
    if np.shape(trends) != (width,) or not set(trends) <= {-1, 0, 1}:
        refuse("monotone_constraints", f"1, 0 or -1 for each of the {width} features, or a dict of those", constraints)
    for position in categorical:
        if trends[position]:
            raise InputError(f"Column {position} of X is categorical, so it has no order to be monotone in. Give it 0.")
    return list(map(int, trends))
