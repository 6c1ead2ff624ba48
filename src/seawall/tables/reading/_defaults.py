"""How the training table was read, which is the default for later ones."""

import codecs
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from seawall._core import expect, expect_list


@dataclass
class FileHabits:
    """Where the training table lay in its file. Each applies only to a later file that shows signs of it."""

    encoding: str | None = None
    sheet: str | None = None  # its name, if there were several
    given_sheet: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    skipped: list[int] = field(default_factory=list)  # checksums by which to know the skipped rows again
    renamed: dict[str, str] = field(default_factory=dict)  # each of the file's own names, and the one given for it

    @classmethod
    def from_json(cls, entry: Any) -> Self:
        expect(entry, dict)
        encoding, sheet, given = (expect(entry[name], str, type(None)) for name in ("encoding", "sheet", "given_sheet"))
        above, below = (expect(entry[name], int, type(None)) for name in ("skip_rows", "skip_footer"))
        if min(above or 0, below or 0) < 0:
            raise ValueError("a count of rows is negative")
        try:
            "a".encode(encoding or "utf-8")
        except LookupError as error:
            raise ValueError("unknown encoding") from error
        return cls(
            encoding and codecs.lookup(encoding).name,
            sheet,
            given,
            expect(entry["header"], bool, type(None)),
            above,
            below,
            expect_list(entry["skipped"], int, distinct=False),
            {old: expect(new, str) for old, new in expect(entry["renamed"], dict).items()},
        )


@dataclass(frozen=True)
class CellHabits:
    """How the training table's cells were written, by column."""

    units: dict[str, str] = field(default_factory=dict)  # of the numbers that had one
    stray_units: dict[str, list[str]] = field(default_factory=dict)  # of the cells that were taken as missing
    fractions: tuple[str, ...] = ()  # bare numbers within 1 of 0, for which a percentage can stand
    widths: dict[str, int] = field(default_factory=dict)  # of codes with leading zeros

    @classmethod
    def from_json(cls, entry: Any) -> Self:
        units, strays, widths = (expect(expect(entry, dict)[name], dict) for name in ("units", "stray_units", "widths"))
        if not all(0 < expect(width, int) <= 100 for width in widths.values()):
            raise ValueError("a width of codes is out of range")
        return cls(
            {name: expect(unit, str) for name, unit in units.items()},
            {name: expect_list(each, str) for name, each in strays.items()},
            tuple(expect_list(entry["fractions"], str)),
            widths,
        )


@dataclass(frozen=True)
class StoredReadOptions:
    """Settles what a later table leaves open, as one of a single row often does."""

    names: tuple[str, ...] | None = None  # of a table whose columns were named by position
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] | None = None
    untidy: tuple[str, ...] = ()  # columns in which stray text was read as missing
    verbatim: tuple[str, ...] = ()
    # Model files of format 1 have neither of these, and their later tables speak for themselves.
    file: FileHabits | None = None
    cells: CellHabits | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, entry: Any) -> Self:
        """Raises KeyError or ValueError if ``entry`` is not what `to_json` gives."""
        expect(entry, dict)
        if entry["decimal"] not in (None, ".", ",") or entry["date_order"] not in (None, "dmy", "mdy", "ymd"):
            raise ValueError("unknown decimal mark or order of dates")
        delimiter = expect(entry["delimiter"], str, type(None))
        if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0'):
            raise ValueError("unknown delimiter")
        return cls(
            None if entry["names"] is None else tuple(expect_list(entry["names"], str)),
            delimiter,
            entry["decimal"],
            entry["date_order"],
            None if entry["missing"] is None else tuple(expect_list(entry["missing"], str, distinct=False)),
            tuple(expect_list(entry["untidy"], str)),
            tuple(expect_list(entry["verbatim"], str)),
            None if entry.get("file") is None else FileHabits.from_json(entry["file"]),
            None if entry.get("cells") is None else CellHabits.from_json(entry["cells"]),
        )
