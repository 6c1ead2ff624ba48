"""Features for trees: numbers, codes of levels and NaN."""

from typing import Any

import numpy as np
import scipy.sparse

from seawall._core import InputError, is_frame, is_missing, refuse, suggestion

Levels = dict[int, list[Any]]


def find_categorical(X: Any, wanted: Any) -> list[int]:
    """The positions of the columns that hold levels."""
    names = list(X.columns) if is_frame(X) else []
    kinds = [str(dtype).lower() for dtype in X.dtypes] if names else []
    for name in (name for name, kind in zip(names, kinds, strict=True) if kind.startswith(("date", "time", "dura"))):
        raise InputError(f"The column {name!r} holds dates or times. Turn it into numbers, or use seawall.fit_table.")
    if wanted is None:
        return [column for column, kind in enumerate(kinds) if kind.startswith(("categor", "enum", "object", "str"))]
    width = np.shape(X)[-1]
    if isinstance(wanted, str) or not np.iterable(wanted):
        refuse("categorical_features", "None, or a list of names, positions or booleans", wanted)
    wanted = list(wanted)
    if len(wanted) == width and all(isinstance(each, bool | np.bool_) for each in wanted):
        return np.flatnonzero(wanted).tolist()
    for each in wanted:
        position = isinstance(each, int | np.integer) and not isinstance(each, bool) and 0 <= each < width
        if not (each in names if isinstance(each, str) else position):
            refuse("Each of categorical_features", "a column of X", each, suggestion(str(each), map(str, names)))
    return sorted({names.index(each) if isinstance(each, str) else int(each) for each in wanted})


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
            codes = {level: code for code, level in enumerate(levels[position])}
            encoded[:, position] = [codes.get(level, np.nan) for level in np.asarray(column, dtype=object)]
            continue
        try:
            encoded[:, position] = column.to_numpy(float, na_value=np.nan) if hasattr(column, "iloc") else column
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Column {position} of X is not numeric ({error}). Convert it, or list it in categorical_features."
            ) from error
    return encoded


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
    return table.iloc[:, position] if hasattr(table, "iloc") else table[:, position]
