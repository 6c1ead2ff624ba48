"""Numbers as people write them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl

from seawall.tables.cells._units import unit_key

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

_TRANSLATION = str.maketrans(_LOOKALIKES)
_WRITTEN_NUMBER, _AMBIGUOUS = re.compile(_WRITTEN), re.compile(AMBIGUOUS_NUMBER)
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_FLOAT = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")


def looks_like_number(cell: str, *, units: bool = True) -> bool:
    match = _WRITTEN_NUMBER.match(cell.translate(_TRANSLATION)) if len(cell) < 60 else None
    if match is None or not (units or re.fullmatch(f" ?(%|{_CURRENCY})|", match["after"] or "")):
        return False
    return any(re.match(pattern, match["digits"]) for pattern in _DIGITS.values())


def plain_type(cells: Collection[str], decimal: str | None) -> type[pl.DataType] | None:
    """The type for cells that a CSV parser can take as they are, with no doubt about the decimal mark."""
    if cells and all(map(_INTEGER.fullmatch, cells)):
        return pl.Int64
    if decimal != "," and all(map(_FLOAT.fullmatch, cells)):
        return pl.Float64 if any("." in cell and not _AMBIGUOUS.match(cell) for cell in cells) else None
    return None


def narrowed(numbers: pl.Series) -> pl.Series:
    """Whole numbers as integers, whether they were saved as 12 or 12.0."""
    if numbers.dtype != pl.Float64:
        return numbers
    is_whole = all(((part == part.floor()) & (part.abs() <= 2**53)).all() for part in (numbers.head(100), numbers))
    return numbers.cast(pl.Int64) if is_whole else numbers


def with_plain_comma(text: pl.Series) -> pl.Series:
    """Cells that have a decimal comma, so that none could be taken for a number with a decimal point."""
    certain = text.str.replace(".", "", literal=True).str.replace("(,...)$", "${1}0")
    return certain.zip_with(text.str.contains(AMBIGUOUS_NUMBER).fill_null(False), text)


def spelled_without_mark(text: pl.Series, is_stored: pl.Series) -> pl.Series:
    """1.25 as 125e-002 where it is a stored number, which means the same under any decimal mark."""
    parts = text.str.extract_groups(r"^(-?)([0-9]+)\.([0-9]+)(?:e([-+]?[0-9]+))?$").struct.unnest()
    digits = pl.concat_str("2", "3").str.strip_chars_start("0")
    power = pl.col("4").cast(pl.Int64).fill_null(0) - pl.col("3").str.len_bytes().cast(pl.Int64)
    exponent = pl.when(power < 0).then(pl.lit("e-")).otherwise(pl.lit("e+")) + power.abs().cast(pl.String).str.zfill(3)
    spelled = parts.select(pl.concat_str("1", digits, exponent)).to_series()
    return spelled.zip_with(is_stored & spelled.is_not_null(), text).alias(text.name)


def as_displayed(text: pl.Series) -> pl.Series:
    """Undoes `spelled_without_mark`."""
    is_spelled = text.str.contains("^-?[0-9]+e[-+][0-9]{3}$").fill_null(False)
    return text.cast(pl.Float64, strict=False).cast(pl.String).zip_with(is_spelled, text)


@dataclass(frozen=True)
class WrittenNumbers:
    """The cells of a column, taken apart. Each row stands for ``count`` cells."""

    parts: pl.DataFrame

    @classmethod
    def of(cls, cells: pl.Series, counts: pl.Series | None = None) -> "WrittenNumbers":
        parts = cells.str.replace_many(_LOOKALIKES).str.extract_groups(_WRITTEN).struct.unnest()
        unit = pl.concat_str("before", pl.col("after").str.strip_chars(), ignore_nulls=True)
        signs = pl.concat_str("open", "sign", "inner", "close", ignore_nulls=True)
        parts = parts.select("digits", "exponent", unit=unit, signs=signs, count=1 if counts is None else counts)
        return cls(parts.with_columns(pl.when(pl.col("signs").is_in(["", "+", "-", "()"])).then("digits")))

    @property
    def proven_mark(self) -> str | None:
        """The decimal mark under which more cells are numbers."""
        fits = (self.parts["digits"].str.contains(_DIGITS[mark]) for mark in ".,")
        point, comma = (self.parts["count"].filter(each).sum() for each in fits)
        return None if point == comma else "." if point > comma else ","

    def first_with(self, pattern: str) -> str | None:
        """The digits of the first cell in which the pattern occurs."""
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

    def with_units_respelled(self, usual: str | None) -> "WrittenNumbers":
        """With one spelling for each unit: ``usual`` for its own, and otherwise the commonest."""
        units = self.parts["unit"].drop_nulls().value_counts().sort("count", "unit")["unit"].to_list()
        spellings = {unit_key(unit): unit for unit in [*units, usual or ""]}
        changes = {unit: spellings[unit_key(unit)] for unit in units if spellings[unit_key(unit)] != unit}
        return replace(self, parts=self.parts.with_columns(pl.col("unit").replace(changes))) if changes else self

    def in_other_units(self, mark: str, unit: str, is_unread: pl.Series) -> pl.DataFrame | None:
        """The ``row`` and ``unit`` of the cells that went unread only for their unit, if there are any."""
        is_number = pl.col("digits").str.contains(_DIGITS[mark])
        others = self.parts.with_row_index("row").filter(is_unread).filter(is_number & (pl.col("unit") != unit))
        return others.select("row", "unit") if len(others) else None

    def values(self, mark: str, unit: str) -> pl.Series:
        """Null where a cell is no number under this decimal mark, or is in another unit."""
        percent = pl.col("unit") == "%"
        digits = pl.col("digits").str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".", literal=True)
        valid = pl.col("digits").str.contains(_DIGITS[mark]) & pl.col("unit").is_in(["", unit])
        sign = pl.when(pl.col("signs").is_in(["-", "()"])).then(pl.lit("-"))
        # As an exponent, the hundredth is exact: 12.3% is the same double as 0.123.
        power = pl.col("exponent").str.slice(1).cast(pl.Int64).fill_null(0) - 2 * percent.cast(pl.Int64)
        exponent = pl.when(power != 0).then(pl.format("e{}", power))
        text = self.parts.select(pl.when(valid).then(pl.concat_str(sign, digits, exponent, ignore_nulls=True)))
        values = plain_numbers(text.to_series())
        # Among percentages, a bare 15 could be 15% or 1500%.
        return values.set((self.parts["unit"] == "") & (values.abs() > 1), None) if unit == "%" else values


def number_shapes(cells: pl.Series) -> pl.Series:
    """Equal for cells that differ only in digits, and so tell `WrittenNumbers` the same about their column."""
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
    """Integers where that loses nothing, since doubles round long ones."""
    numbers, integers = text.cast(pl.Float64, strict=False), text.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == numbers.null_count() else numbers
