"""The units of a column of numbers, which must be the same in every row and in every table."""

import re

from seawall._core import InputError, quoted
from seawall.tables.cells._flags import type_flag

_SAME = {"EUR": "€", "GBP": "£", "INR": "₹", "USD": "$", "US$": "$", "PLN": "zł", "kr.": "kr"}
# Their users write a decimal point, and no thousandths after a comma.
POINT_CURRENCIES = frozenset(["$", "£", "¥", "₹", "₩", "₪", "₦", "₱", "฿", "JPY", "CNY", "AUD"])


def unit_key(unit: str) -> str:
    """Equal for two spellings of one unit, such as EUR and €, or day and days."""
    return _SAME.get(unit, re.sub("(?<=[a-z]{2})s$", "", unit))


def other_unit(table: str, column: str, example: str, found: str, usual: str, is_trained: bool) -> InputError:
    ours = f"in {quoted(usual)}" if usual else "without a unit"
    theirs = f"in {quoted(found)}" if found else "without a unit"
    return InputError(
        f"{table}: column {quoted(column)} {'was' if is_trained else 'is mostly'} {ours}{' in training' * is_trained}, "
        f"but has {example}, {theirs}. Write every amount {ours}{', or as a fraction up to 1' * (usual == '%')}, "
        f"or read the others as missing with {type_flag(column, 'number')}."
    )
