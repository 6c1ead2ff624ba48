"""The columns in which a model must be monotone."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from seawall._core import InputError, Message, Option, check_choice, quoted, refuse
from seawall.tables import Table

_TRENDS = {"up": 1, "down": -1}


def read_trends(monotone: Any) -> dict[str, int]:
    """From a dict, or from a text such as ``bonus=up,age=down``."""
    pairs: Any = () if monotone is None else monotone.items() if isinstance(monotone, Mapping) else None
    if isinstance(monotone, str):
        pairs = [part.rpartition("=")[::2] for part in monotone.split(",")]
    if pairs is None or not all(str(name).strip() for name, _ in pairs):
        refuse("monotone", "pairs of a column and its direction", monotone, "Write it like bonus=up,age=down.")
    trends: dict[str, int] = {}
    for name, word in ((str(name).strip(), str(word).strip().lower()) for name, word in pairs):
        trend = _TRENDS[check_choice(f"The direction of {quoted(name)}", word, tuple(_TRENDS))]
        if trends.setdefault(name, trend) != trend:
            raise InputError(Message(Option("monotone"), f" gives {quoted(name)} both directions. Keep one."))
    return trends


def found_trends(
    trends: Mapping[str, int], table: Table, features: pl.DataFrame, classes: Sequence[Any] | None
) -> dict[str, int]:
    """Under the table's own names. ``features`` has the columns that the model learns from."""
    if trends and classes is not None and len(classes) > 2:
        raise InputError(
            Message(
                Option("monotone"),
                f" needs a quantity or two classes, and there are {len(classes)}, with no one probability to keep "
                "monotone. Leave it out.",
            )
        )
    found = {table.find(name, Option("monotone")): trend for name, trend in trends.items()}
    for name in found:
        if name not in features.columns:
            fault = "which the model does not learn from. Leave it out."
        elif not features[name].dtype.is_numeric():
            fault = "which holds labels, text or dates. Give the order as a column of numbers."
        else:
            continue
        raise InputError(Message(Option("monotone"), f" names {quoted(name)}, {fault}"))
    return found
