"""Checks of JSON that comes from a file. Each raises ValueError."""

import math
from typing import Any


def expect(value: Any, *kinds: type) -> Any:
    """``value``, if it has exactly one of the types and, as a number or text, can be used."""
    if type(value) not in kinds:
        raise ValueError(f"expected {kinds[0].__name__}, found {type(value).__name__}")
    if (type(value) is float and not math.isfinite(value)) or (type(value) is int and not -(2**63) <= value < 2**63):
        raise ValueError("a number is out of range")
    if type(value) is str:
        value.encode()  # JSON can spell half a surrogate pair
    return value


def expect_list(value: Any, *kinds: type, distinct: bool = True) -> list[Any]:
    items = [expect(item, *kinds) for item in expect(value, list)]
    if distinct and len(set(items)) < len(items):
        raise ValueError("a list repeats an item")
    return items
