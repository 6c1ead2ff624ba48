"""One reading of one table: what was asked for, and the guesses made so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from seawall._core import InputError
from seawall.tables.reading._defaults import FileHabits, StoredReadOptions
from seawall.tables.reading._names import name_key
from seawall.tables.reading._options import ReadOptions

_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!")
_MISSING = ("?", "na", "n/a", "n.a.", "nan", "-nan", "null", "<na>", "nat", "\\n", *_ERRORS)
# Among labels these can be labels.
_MISSING_QUANTITY = ("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "none", "nil", "missing", "unknown")


@dataclass
class Job:
    name: str
    reading: ReadOptions
    defaults: StoredReadOptions = field(default_factory=StoredReadOptions)
    expected: tuple[str, ...] = ()  # names that the table should have
    textual: tuple[str, ...] = ()  # columns whose cells are wanted as they were written
    optional: str | None = None  # the column that a table without a header may lack
    positions: Any = None  # in the file, of the rows at hand, if they are only some
    dropped: tuple[str, ...] = ()  # columns that need not be readable
    shares_flags: bool = False  # whether the options were given for the training table

    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None
    applicable: tuple[str, ...] = ()  # the overrides that the format has a use for
    by_position: bool = False
    markers_seen: set[str] = field(default_factory=set)
    found: FileHabits = field(default_factory=FileHabits)  # for later tables
    unread: dict[str, InputError] = field(default_factory=dict)
    unnamed: list[str] = field(default_factory=list)  # the first columns, if the header gives them no name
    has_stored_numbers: bool = False  # among text; see `spelled_without_mark`

    @property
    def habits(self) -> FileHabits:
        return self.defaults.file or FileHabits()

    @property
    def is_for_old_model(self) -> bool:
        """A model of version 0.1 must be given the cells that it was given then."""
        return bool(self.expected) and self.defaults.cells is None

    @property
    def matches_values(self) -> bool:
        """Whether markers were given, and match a cell of the same value however it is written."""
        return bool(self.reading.missing if self.is_for_old_model else self.given_markers)

    @property
    def has_trained_dialect(self) -> bool:
        return self.defaults.cells is not None and self.delimiter == self.defaults.delimiter

    def known_names(self, row: Sequence[str]) -> int:
        """How many of the expected columns the row names."""
        return max(len(keys.intersection(map(name_key, row))) for keys in self._name_keys) if self.expected else 0

    def is_header(self, row: Sequence[str]) -> bool:
        return self.known_names(row) > len(self.expected) / 2

    @cached_property
    def _name_keys(self) -> tuple[set[str], set[str]]:
        replaced = (old for old, new in self.habits.renamed.items() if new in self.expected)
        return set(map(name_key, self.expected)), set(map(name_key, replaced))

    def leave_unread(self, column: str, refusal: InputError) -> None:
        """Raises the refusal unless the column can be done without."""
        if self.expected:
            is_needed = name_key(column) in map(name_key, [*self.expected, *self.textual])
        else:
            is_needed = name_key(column) not in map(name_key, self.dropped)
        if is_needed:
            raise refusal
        self.unread[column] = refusal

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


def is_missing_marker(label: str) -> bool:
    """Whether it is read as missing unless the user says otherwise."""
    return label.strip().lower() in _MISSING
