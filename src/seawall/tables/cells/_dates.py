"""Dates and times as people write them."""

import datetime
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import polars as pl

from seawall.tables.cells._numbers import LONGEST_QUANTITY, PROBE_ROWS

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name: str(number) for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3])}
_MONTH_NUMBERS["sept"] = "9"
_PART = "|".join(["[0-9]{1,2}", *_MONTH_NUMBERS])
_GAP = r"(?:st|nd|rd|th)?(?:[-/.]|[.,]? )"
_WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>[0-9]{{4}}|{_PART})(?P<gap>{_GAP})(?P<b>{_PART}){_GAP}(?P<c>[0-9]{{1,4}})"
    r"(?:(?:t|,? )(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<part>[0-9]{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<east>[-+])(?P<hours>[0-9]{2}):?(?P<minutes>[0-9]{2})?)?)?$"
)
_WRITTEN_DATE = re.compile(_WRITTEN)
_MONTH_NAME = "|".join(_MONTH_NUMBERS)
_YEAR = "(?:19|20)[0-9]{2}"
# A month is read as its first day.
_WHOLE_MONTHS = {
    rf"^({_YEAR})[-/](0[1-9]|1[0-2]|{_MONTH_NAME})$": "${1}-${2}-1",
    rf"^(0?[1-9]|1[0-2])/({_YEAR})$": "${2}-${1}-1",
    rf"^({_MONTH_NAME})(?:[-/]|[.,]? )({_YEAR})$": "${2}-${1}-1",
}
_ISO_DAY = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$"
_ISO = {
    _ISO_DAY: "%Y-%m-%d",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8}$": "%Y-%m-%d %H:%M:%S",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}$": "%Y-%m-%dT%H:%M:%S",
}
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def looks_like_date(cell: str) -> bool:
    return len(cell) < LONGEST_QUANTITY and _WRITTEN_DATE.match(" ".join(cell.lower().split())) is not None


def looks_like_month(cell: str) -> bool:
    return any(re.match(pattern, cell.lower()) for pattern in _WHOLE_MONTHS)


def are_iso_days(cells: Collection[str]) -> bool:
    return bool(cells) and all(re.match(_ISO_DAY, cell) for cell in cells)


def has_full_years(dates: pl.Series) -> bool:
    """polars takes 01-02-03 for a day in the year 1."""
    return dates.cast(pl.Date).is_between(datetime.date(1000, 1, 1), datetime.date.max).all()


def iso_dates(cells: pl.Series) -> pl.Series | None:
    """Parse a column quickly if every cell has one ISO form."""
    first = cells.head(PROBE_ROWS).drop_nulls()
    for pattern, form in _ISO.items():
        if len(first) and first.str.contains(pattern).all():
            dates = cells.str.strptime(pl.Datetime("us") if "%H" in form else pl.Date, form, strict=False, cache=False)
            is_whole = dates.null_count() == cells.null_count() and has_full_years(dates)
            return dates if is_whole else None
    return None


def date_shapes(cells: pl.Series) -> pl.Series:
    """The shape is equal for cells that differ only in the time of day, which says nothing about their order."""
    return cells.str.replace("[0-9]{1,2}:[0-9]{2}[0-9:.,]*", ":")


def dates_from_numbers(numbers: pl.Series) -> pl.Series:
    """Read spreadsheet day counts from 1927 to 2173, and integers such as 20240131. The rest become null."""
    value = pl.lit(numbers).cast(pl.Float64)
    seconds = (pl.when(value.is_between(10_000, 100_000)).then(value) * 86_400).round().cast(pl.Int64)
    compact = pl.when(value.is_between(1e7, 3e7) & (value == value.floor())).then(value).cast(pl.Int64)
    from_serial = pl.datetime(1899, 12, 30) + pl.duration(seconds=seconds)
    from_compact = compact.cast(pl.String).str.to_datetime("%Y%m%d", strict=False, time_unit="us")
    return pl.select(pl.coalesce(from_serial, from_compact)).to_series()


def without_midnight(dates: pl.Series) -> pl.Series:
    """Make dates of the column if no cell has a time of day: spreadsheets and pandas add one."""
    is_days = dates.dtype == pl.Datetime and (dates.to_physical() % 86_400_000_000 == 0).all()
    return dates.cast(pl.Date) if is_days else dates


@dataclass(frozen=True)
class WrittenDates:
    """The cells of a column, taken apart. The date's three parts are ``a``, ``b`` and ``c``."""

    parts: pl.DataFrame

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        text = cells.str.to_lowercase().str.replace_all(r"\s+", " ")
        days = text
        for pattern, first_day in _WHOLE_MONTHS.items():
            days = days.str.replace(pattern, first_day)
        parts = days.str.extract_groups(_WRITTEN).struct.unnest().with_columns(is_month=days != text)
        named_first, named_second = (pl.col(part).str.contains("[a-z]") for part in "ab")
        own_order = (
            pl.when(named_first)
            .then(pl.lit("mdy"))
            .when(pl.col("a").str.len_bytes() == 4)
            .then(pl.lit("ymd"))
            .when(named_second)
            .then(pl.lit("dmy"))
        )
        # 1.2.10 is a version, and 10 20 30 three numbers.
        is_other = pl.col("gap").is_in([".", " "]) & (pl.concat_str("a", "b", "c").str.len_bytes() < 6)
        is_other |= (pl.col("gap") == " ") & own_order.is_null()
        parts = parts.with_columns(order=own_order).with_columns(pl.when(~is_other).then(pl.col("a", "b", "c")))
        return cls(parts.with_columns(pl.col("a", "b").replace(_MONTH_NUMBERS)))

    @property
    def needs_order(self) -> bool:
        return (self.parts["order"].is_null() & self.parts["a"].is_not_null()).any()

    @property
    def has_offsets(self) -> bool:
        return self.parts["east"].is_not_null().any()

    @property
    def has_months(self) -> bool:
        return self.parts["is_month"].any()

    def readings(self) -> dict[str, pl.Series]:
        """Give the values under each order that makes the most cells dates."""
        values = {order: self.values(order) for order in (ORDERS if self.needs_order else ["ymd"])}
        fewest = min(each.null_count() for each in values.values())
        best = {order: each for order, each in values.items() if each.null_count() == fewest}
        if len(best) > 1 and not (self.parts["gap"] == "-").any():
            best.pop("ymd", None)  # a short year is written first only with hyphens
        return best

    def values(self, order: str) -> pl.Series:
        """Give the values in UTC. ``order`` is for the cells that do not show their own."""
        own = pl.col("order").fill_null(order)
        year = pl.when(own == "ymd").then("a").otherwise("c")
        month = pl.when(own == "mdy").then("a").otherwise("b")
        day = pl.when(own == "dmy").then("a").when(own == "mdy").then("b").otherwise("c")
        # Two-digit years run from 1969 to 2068, as in POSIX.
        century = pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year.str.len_bytes() == 2)
        full_year = century.then(pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))) + year
        date = pl.concat_str(full_year, month.str.zfill(2), day.str.zfill(2), separator="-")

        def number(name: str) -> pl.Expr:
            return pl.col(name).cast(pl.Int64).fill_null(0)

        from_half = number("hour") % 12 + pl.col("half").replace_strict({"am": 0, "pm": 12}, return_dtype=pl.Int64)
        hour = from_half.fill_null(number("hour"))
        offset = (60 * number("hours") + number("minutes")) * pl.when(pl.col("east") == "-").then(-1).otherwise(1)
        micros = pl.col("part").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
        time = pl.duration(hours=hour, minutes=number("minute") - offset, seconds=number("second"), microseconds=micros)
        is_time = (number("hour") <= 24) & (number("minute") < 60) & (number("second") <= 60)
        moment = date.str.to_datetime("%Y-%m-%d", strict=False, time_unit="us") + time
        return self.parts.select(pl.when(is_time & (full_year > "0001")).then(moment)).to_series()
