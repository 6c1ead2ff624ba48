"""Checks of single arguments. Each error names the argument, the rule, the value received and the way out."""

import difflib
import itertools
import math
import sys
from collections import Counter
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, NoReturn

from seawall._core._errors import InputError


def refuse(name: str, rule: str, value: object, advice: str = "") -> NoReturn:
    """Raise the standard error for an argument that breaks a rule."""
    raise InputError(f"{name} must be {rule}, got {value!r}. {advice}".rstrip())


def check_unmasked(name: str, values: object) -> None:
    """Refuse a NumPy array with masked cells, which every conversion would silently unmask."""
    masked = sys.modules.get("numpy.ma")  # the risks do not import NumPy
    if masked is not None and isinstance(values, masked.MaskedArray) and masked.is_masked(values):
        raise InputError(
            f"{name} is a NumPy array with masked cells, and masks are not read. "
            "Leave those rows out, or fill the cells with .filled() and give their rows a sample_weight of 0."
        )


def check_same_order(**arguments: object) -> None:
    """Refuse pandas objects that hold the same rows in different orders, since rows are paired by position."""
    indexes = {name: each.index for name, each in arguments.items() if hasattr(each, "iloc") and hasattr(each, "index")}
    for (first_name, first), (second_name, second) in itertools.combinations(indexes.items(), 2):
        if len(first) == len(second) and not first.equals(second) and Counter(first) == Counter(second):
            raise InputError(
                f"The indexes of {first_name} and {second_name} hold the same labels in different orders. To pair "
                "rows by label, use .reindex(); to pair them by position, use .to_numpy()."
            )


def check_number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
    advice: str = "",
) -> float:
    """Return ``value`` as a float if it is a finite number within the bounds."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        refuse(name, "a finite number", value, advice)
    number = float(value)
    if (
        (above is not None and number <= above)
        or (at_least is not None and number < at_least)
        or (below is not None and number >= below)
        or (at_most is not None and number > at_most)
    ):
        refuse(name, _range_in_words(above, at_least, below, at_most), value, advice)
    return number


def _range_in_words(above: float | None, at_least: float | None, below: float | None, at_most: float | None) -> str:
    low, high = (at_least if above is None else above), (at_most if below is None else below)
    if high is None:
        return f"at least {low:g}" if above is None else f"above {low:g}"
    if low is None:
        return f"at most {high:g}" if below is None else f"below {high:g}"
    return f"in {'[' if above is None else '('}{low:g}, {high:g}{']' if below is None else ')'}"


def check_share(name: str, value: object) -> float:
    """Return ``value`` as a float if it is a share of the data."""
    advice = f"It is the share of the data to protect: use {name}=0.1 for the worst 10%."
    return check_number(name, value, above=0, at_most=1, advice=advice)


def check_integer(name: str, value: object, *, at_least: int, advice: str = "") -> int:
    """Return ``value`` as an int if it is a whole number of at least ``at_least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < at_least:
        refuse(name, f"a whole number of at least {at_least}", value, advice)
    return int(value)


def check_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """Return ``value`` if it is one of ``choices``."""
    options = list(choices)
    if not isinstance(value, str) or value not in options:
        refuse(name, "one of " + ", ".join(map(repr, options)), value, suggestion(str(value), options))
    return value


def suggestion(word: str, options: Iterable[str]) -> str:
    """A sentence that names the option nearest to a mistyped word, or nothing if none is near."""
    by_folded = {option.casefold(): option for option in options}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def is_missing(label: Any) -> bool:
    """None, NaN, or pandas' NA, which compares to neither True nor False."""
    return label is None or str(label == label) != "True"


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")
