"""How the training table was read, which is the default for later ones."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from seawall._core import expect, expect_list


@dataclass(frozen=True)
class ReadingDefaults:
    """Settles what a later table leaves open, as one of a single row often does."""

    names: tuple[str, ...] | None = None  # of a table whose columns were named by position
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] | None = None
    untidy: tuple[str, ...] = ()  # columns in which stray text was read as missing
    verbatim: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, entry: Any) -> Self:
        """Raises KeyError or ValueError if ``entry`` is not what `to_json` gives."""
        expect(entry, dict)
        if entry["decimal"] not in (None, ".", ",") or entry["date_order"] not in (None, "dmy", "mdy", "ymd"):
            raise ValueError("unknown decimal mark or order of dates")
        return cls(
            None if entry["names"] is None else tuple(expect_list(entry["names"], str)),
            expect(entry["delimiter"], str, type(None)),
            entry["decimal"],
            entry["date_order"],
            None if entry["missing"] is None else tuple(expect_list(entry["missing"], str, distinct=False)),
            tuple(expect_list(entry["untidy"], str)),
            tuple(expect_list(entry["verbatim"], str)),
        )
