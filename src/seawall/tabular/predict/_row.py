"""One row as a dict, typed without the reader, whose work for each column is most of a prediction's time."""

import datetime
import math
import re
from contextlib import suppress
from typing import Any

from seawall._core import InputError
from seawall.storage import StoredModel
from seawall.tables import Category, ReadOptions, read_parts_for_model

_SCALARS = (str, int, float, bool, type(None), datetime.date, datetime.datetime)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d)?", re.ASCII)
_EXACT_INTEGERS = 2**53


class _NeedsReader(Exception):
    pass


class PlainRows:
    """It takes only cells that leave the reader nothing to decide: numbers, dates, gaps and the training labels."""

    def __init__(self, model: StoredModel) -> None:
        self._types, habits = model.encoder.types, model.read_options.cells
        self._applies = habits is not None and model.read_options.missing is None
        self._with_units = set() if habits is None else {name for name, unit in habits.units.items() if unit == "%"}
        features = model.encoder.features.items()
        self._labels = {
            name: _read_as_written(model, name, each) for name, each in features if isinstance(each, Category)
        }

    def typed(self, row: dict[Any, Any]) -> dict[str, Any] | None:
        """None if the row needs the reader."""
        if self._applies and all(type(cell) in _SCALARS for cell in row.values()):
            with suppress(_NeedsReader, KeyError, ValueError):
                return {name: self._cell(name, kind, row[name]) for name, kind in self._types.items()}
        return None

    def _cell(self, name: str, kind: str, cell: Any) -> Any:
        if cell is None or (type(cell) is float and math.isnan(cell)):
            return None
        if (
            kind == "number"
            and type(cell) in (int, float)
            and abs(cell) < _EXACT_INTEGERS
            and name not in self._with_units
        ):
            return cell
        if kind == "text" and type(cell) in (str, int, bool):
            label = str(cell).lower() if type(cell) is bool else str(cell)
            if label in self._labels[name]:
                return label
        if kind == "date" and (isinstance(cell, datetime.date) or type(cell) is str) and _ISO.fullmatch(str(cell)):
            moment = datetime.datetime.fromisoformat(str(cell))
            if 1900 <= moment.year < 2200:
                return moment
        raise _NeedsReader


def _read_as_written(model: StoredModel, name: str, feature: Category) -> set[str]:
    """The levels that the reader leaves as they are."""
    levels = [level for level in feature.levels if level is not None]
    options: dict[str, Any] = {"types": {name: "text"}, "trained": model.read_options, "target": model.target}
    with suppress(InputError):
        if levels:
            table, _ = next(read_parts_for_model({name: levels}, ReadOptions(), **options))
            return {level for level, read in zip(levels, table.frame[name], strict=True) if level == read}
    return set()
