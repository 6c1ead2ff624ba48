"""One reading of one table: what was asked for, and the guesses made so far."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from seawall.tables.reading._defaults import ReadingDefaults
from seawall.tables.reading._names import name_key
from seawall.tables.reading._options import Reading

_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
_MISSING = ("?", "na", "n/a", "n.a.", "nan", "-nan", "null", "<na>", "nat", "\\n", *_ERRORS)
# Among labels these can be labels.
_MISSING_QUANTITY = ("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "none", "nil", "missing", "unknown")


@dataclass
class Job:
    name: str
    reading: Reading
    defaults: ReadingDefaults = field(default_factory=ReadingDefaults)
    expected: tuple[str, ...] = ()  # names that the table should have
    textual: tuple[str, ...] = ()  # columns whose cells are wanted as they were written
    optional: str | None = None  # the column that a table without a header may lack
    positions: Any = None  # in the file, of the rows at hand, if they are only some

    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None
    applicable: tuple[str, ...] = ()  # the overrides that the format has a use for
    by_position: bool = False
    markers_seen: set[str] = field(default_factory=set)

    @property
    def given_markers(self) -> tuple[str, ...] | None:
        given = self.defaults.missing if self.reading.missing is None else self.reading.missing
        return None if given is None else tuple(given)

    @cached_property
    def label_markers(self) -> frozenset[str]:
        """In lower case, what stands for a missing cell in any column."""
        given = self.given_markers
        return frozenset(("", *(_MISSING if given is None else map(str.lower, given))))

    @cached_property
    def quantity_markers(self) -> frozenset[str]:
        """In lower case, what stands for a missing number or date."""
        return self.label_markers.union(_MISSING_QUANTITY if self.given_markers is None else ())

    @cached_property
    def textual_keys(self) -> frozenset[str]:
        return frozenset(map(name_key, self.textual))
