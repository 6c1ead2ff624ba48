"""Numbers as people write them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

PROBE_ROWS = 100  # enough cells to rule a guess out before a whole column is looked at
LONGEST_QUANTITY = 60  # characters; a longer cell is no number or date, and is spared the patterns

_SIGNS = "$¢£¥₹€₩₽₺₪₫₴₦₱฿"
_CURRENCY = rf"(?:[A-Z]{{0,2}}[{_SIGNS}]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł|Kč)"
_UNIT = r" ?°[CF]| [A-Za-zµ][A-Za-z/²³]{0,5}"
# An apostrophe before the sign keeps a spreadsheet from taking the cell for a formula.
_WRITTEN = (
    rf"^(?P<open>\()?(?:'?(?P<sign>[-+]))? ?(?:(?P<before>{_CURRENCY}) ?)?(?P<inner>[-(])?"
    r"(?P<digits>[0-9](?:[0-9., ']*[0-9])?\.?|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<after> ?%| ?{_CURRENCY}|{_UNIT})?(?P<close>[-)])?$"
)
# Thousands in groups of three, or in India's groups of two.
_DIGITS = {
    mark: rf"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+|[1-9][0-9]?(?:{lakh}[0-9]{{2}})+{lakh}[0-9]{{3}})"
    rf"(?:[{mark}][0-9]*)?$"
    for mark, group, lakh in ((".", ",", ","), (",", ".", " "))
}
_LOOKALIKES = dict(zip("\u00a0\u202f\u2009\u2212\u2013\u2019", "   --'", strict=True)) | {
    chr(ord(character) + 0xFEE0): character for character in "0123456789.,+-%$"
}
AMBIGUOUS_NUMBER = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
BOUND_SIGN = r"^(?:[<>]=?|[≤≥]) ?"  # as an instrument or a survey writes a value past its range

_SAME_UNIT = {"EUR": "€", "GBP": "£", "INR": "₹", "USD": "$", "US$": "$", "PLN": "zł", "kr.": "kr"}
# Their users write a decimal point, and no thousandths after a comma.
POINT_CURRENCIES = frozenset(["$", "£", "¥", "₹", "₩", "₪", "₦", "₱", "฿", "JPY", "CNY", "AUD"])
# Currencies have too many spellings to list, so any unit that is none of these may be one.
_MEASURE = re.compile(
    r"([kcdmµn]?(g|m|l|s|mol)|[kMGm]?(V|W|Wh|Hz|J|Pa)|mL|mA|[kMG]B|k?cal|m?bar|t|h|min|sec|hour|day|week|month|year"
    r"|lb|oz|ft|in|mi|mph|ha|ppm|dB|mmHg|psi|°[CF]|%)[²³]?(/.+)?"
)

_TRANSLATION = str.maketrans(_LOOKALIKES)
_WRITTEN_NUMBER, _AMBIGUOUS = re.compile(_WRITTEN), re.compile(AMBIGUOUS_NUMBER)
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_FLOAT = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")


def looks_like_number(cell: str, *, units: bool = True) -> bool:
    match = _WRITTEN_NUMBER.match(cell.translate(_TRANSLATION)) if len(cell) < LONGEST_QUANTITY else None
    if match is None or not (units or re.fullmatch(f" ?(%|{_CURRENCY})|", match["after"] or "")):
        return False
    return any(re.match(pattern, match["digits"]) for pattern in _DIGITS.values())


def unit_key(unit: str) -> str:
    """The key is equal for two spellings of one unit, such as EUR and €, or day and days."""
    return _SAME_UNIT.get(unit, re.sub("(?<=[a-z]{2})s$", "", unit))


def may_be_money(unit: str) -> bool:
    return bool(unit) and not _MEASURE.fullmatch(unit_key(unit))


def is_common_unit(unit: str) -> bool:
    """Whether it is a measure or a currency that is listed here, and so tells nothing about the row that has it."""
    return not may_be_money(unit) or re.fullmatch(_CURRENCY, unit) is not None


def plain_type(cells: Collection[str], decimal: str | None) -> type[pl.DataType] | None:
    """Find the type for cells that a CSV parser can take as they are, with no doubt about the decimal mark."""
    if cells and all(map(_INTEGER.fullmatch, cells)):
        return pl.Int64
    if decimal != "," and all(map(_FLOAT.fullmatch, cells)):
        return pl.Float64 if any("." in cell and not _AMBIGUOUS.match(cell) for cell in cells) else None
    return None


def narrowed(numbers: pl.Series) -> pl.Series:
    """Make whole numbers integers, whether they were saved as 12 or 12.0."""
    if numbers.dtype != pl.Float64:
        return numbers
    is_whole = all(
        ((part == part.floor()) & (part.abs() <= 2**53)).all() for part in (numbers.head(PROBE_ROWS), numbers)
    )
    return numbers.cast(pl.Int64) if is_whole else numbers


def widened(numbers: pl.Series) -> pl.Series:
    """Make 32-bit floats the doubles that they stand for: 0.1, and not 0.10000000149."""
    # Most such columns hold measurements that use every digit, and a few cells show that.
    probes = numbers.gather_every(max(1, len(numbers) // PROBE_ROWS)).drop_nulls().to_numpy()
    if not np.array_equal(_to_seven_digits(probes, probes).astype(np.float32), probes):
        return numbers.cast(pl.Float64)
    # One scale serves nearly all cells, and is much quicker than a scale for each.
    stored = numbers.to_numpy()
    doubles = _to_seven_digits(stored, np.array(numbers.abs().max() or 0.0))
    rows = np.flatnonzero(doubles.astype(np.float32) != stored)
    rest = _to_seven_digits(stored[rows], stored[rows])
    doubles[rows] = np.where(rest.astype(np.float32) == stored[rows], rest, stored[rows])
    return pl.Series(numbers.name, doubles, nan_to_null=True)


def _to_seven_digits(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Round to the place of the seventh digit of ``sizes``. The clipping keeps the powers of ten exact."""
    scales = 10 ** (6 - np.floor(np.log10(np.abs(sizes.astype(np.float64)).clip(1e-16, 1e6))))
    return np.asarray(np.rint(values.astype(np.float64) * scales) / scales)


def with_plain_comma(text: pl.Series) -> pl.Series:
    """Respell cells that have a decimal comma, so that none could be taken for a number with a decimal point."""
    ambiguous = r"^([^0-9]*[1-9][0-9]{0,2})MARK([0-9]{3})([^0-9]*)$"
    text = text.str.replace(ambiguous.replace("MARK", r"\."), "${1}${2}${3}")
    return text.str.replace(ambiguous.replace("MARK", ","), "${1},${2}0${3}")


def spelled_without_mark(text: pl.Series, is_stored: pl.Series) -> pl.Series:
    """Spell 1.25 as 125e-002 where it is a stored number, which means the same under any decimal mark."""
    parts = text.str.extract_groups(r"^(-?)([0-9]+)\.([0-9]+)(?:e([-+]?[0-9]+))?$").struct.unnest()
    digits = pl.concat_str("2", "3").str.strip_chars_start("0")
    power = pl.col("4").cast(pl.Int64).fill_null(0) - pl.col("3").str.len_bytes().cast(pl.Int64)
    exponent = pl.when(power < 0).then(pl.lit("e-")).otherwise(pl.lit("e+")) + power.abs().cast(pl.String).str.zfill(3)
    spelled = parts.select(pl.concat_str("1", digits, exponent)).to_series()
    return spelled.zip_with(is_stored & spelled.is_not_null(), text).alias(text.name)


def as_displayed(text: pl.Series, mark: str = ".") -> pl.Series:
    """Undo `spelled_without_mark`."""
    is_spelled = text.str.contains("^-?[0-9]+e[-+][0-9]{3}$").fill_null(False)
    displayed = text.cast(pl.Float64, strict=False).cast(pl.String).str.replace(".", mark, literal=True)
    return displayed.zip_with(is_spelled, text)


@dataclass(frozen=True)
class WrittenNumbers:
    """The cells of a column, taken apart. Each row stands for ``count`` cells."""

    parts: pl.DataFrame

    @classmethod
    def of(cls, cells: pl.Series, counts: pl.Series | None = None) -> Self:
        parts = cells.str.replace_many(_LOOKALIKES).str.extract_groups(_WRITTEN).struct.unnest()
        unit = pl.concat_str("before", pl.col("after").str.strip_chars(), ignore_nulls=True)
        signs = pl.concat_str("open", "sign", "inner", "close", ignore_nulls=True)
        parts = parts.select("digits", "exponent", unit=unit, signs=signs, count=1 if counts is None else counts)
        return cls(parts.with_columns(pl.when(pl.col("signs").is_in(["", "+", "-", "()"])).then("digits")))

    @property
    def proven_mark(self) -> str | None:
        """The decimal mark under which more cells are numbers."""
        point, comma = self.count_under("."), self.count_under(",")
        if point == comma:
            return None
        return "." if point > comma else ","

    def count_under(self, mark: str) -> float:
        """Count the cells that are numbers under a decimal mark."""
        return float(self.parts["count"].filter(self.parts["digits"].str.contains(_DIGITS[mark])).sum())

    def first_with(self, pattern: str) -> str | None:
        """Find the digits of the first cell in which the pattern occurs."""
        digits = self.parts["digits"]
        return next(iter(digits.filter(digits.str.contains(pattern)).head(1)), None)

    @property
    def unit(self) -> str:
        """The commonest sign or unit. A word after a few of the numbers is no unit: it may mean "thousand"."""
        units = self.parts.select("digits", "unit", "count").drop_nulls("digits")
        counts = units.filter(pl.col("unit") != "").group_by("unit").agg(pl.sum("count"))
        if counts.is_empty():
            return ""
        unit, count = counts.sort("count", "unit", descending=True).row(0)
        return str(unit) if count > units["count"].sum() / 2 or re.fullmatch(f"%|{_CURRENCY}", unit) else ""

    def with_units_respelled(self, usual: str | None) -> Self:
        """Give each unit one spelling: ``usual`` for its own, and otherwise the commonest."""
        units = self.parts["unit"].drop_nulls().value_counts().sort("count", "unit")["unit"].to_list()
        spellings = {unit_key(unit): unit for unit in [*units, usual or ""]}
        changes = {unit: spellings[unit_key(unit)] for unit in units if spellings[unit_key(unit)] != unit}
        return replace(self, parts=self.parts.with_columns(pl.col("unit").replace(changes))) if changes else self

    def in_other_units(self, mark: str, unit: str, is_unread: pl.Series) -> pl.DataFrame:
        """Find the ``row`` and ``unit`` of the cells that went unread only for their unit."""
        is_number = pl.col("digits").str.contains(_DIGITS[mark])
        others = self.parts.with_row_index("row").filter(is_unread).filter(is_number & (pl.col("unit") != unit))
        return others.select("row", "unit")

    def values(self, mark: str, unit: str) -> pl.Series:
        """A value is null where the cell is no number under this decimal mark, or is in another unit."""
        digits = pl.col("digits").str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".", literal=True)
        valid = pl.col("digits").str.contains(_DIGITS[mark]) & pl.col("unit").is_in(["", unit])
        sign = pl.when(pl.col("signs").is_in(["-", "()"])).then(pl.lit("-"))
        # As an exponent, the hundredth is exact: 12.3% is the same double as 0.123.
        power = pl.col("exponent").str.slice(1).cast(pl.Int64).fill_null(0)
        power = pl.when(pl.col("unit") == "%").then(power - 2).otherwise(power)
        exponent = pl.when(power != 0).then(pl.format("e{}", power))
        text = self.parts.select(pl.when(valid).then(pl.concat_str(sign, digits, exponent, ignore_nulls=True)))
        values = plain_numbers(text.to_series())
        # Among percentages, a bare 15 could be 15% or 1500%.
        return values.set((self.parts["unit"] == "") & (values.abs() > 1), None) if unit == "%" else values


def number_shapes(cells: pl.Series) -> pl.Series:
    """The shape is equal for cells that differ only in digits, and so tell `WrittenNumbers` the same."""
    text = cells.str.replace_many(_LOOKALIKES).str.replace("^([^0-9]*)0", "${1}\0")
    return text.str.replace_many(list("023456789"), ["1"] * 9)


def overflows_integers(cells: pl.Series) -> bool:
    """Whether all are integers, and some too long for 64 bits. Those are keys, which doubles would merge."""
    is_long = (cells.str.len_bytes() > 18).any() and cells.str.contains("^[0-9]+$").all()
    return is_long and cells.cast(pl.Int64, strict=False).null_count() > cells.null_count()


def quick_numbers(cells: pl.Series, mark: str | None) -> pl.Series | None:
    """For a column of bare numbers and a few words, a cast gives what `WrittenNumbers` would, ten times sooner."""
    if mark is None:
        values = cells.cast(pl.Int64, strict=False)
    else:
        values = plain_numbers(cells.str.replace_many({",": ".", ".": "point"}) if mark == "," else cells)
    values = values.fill_nan(None) if values.dtype == pl.Float64 else values
    rest = cells.filter(values.is_null() & cells.is_not_null())
    return values if len(rest) < len(cells) / 10 and not WrittenNumbers.of(rest).first_with("") else None


def plain_numbers(text: pl.Series) -> pl.Series:
    """Parse as integers where that loses nothing, since doubles round long ones."""
    numbers, integers = text.cast(pl.Float64, strict=False), text.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == numbers.null_count() else numbers
