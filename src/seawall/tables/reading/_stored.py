"""The read options that a model file stores, so that a new table is read as the training table was."""

from collections.abc import Collection
from typing import Annotated, Any, Self

import msgspec
from msgspec.structs import replace

from seawall.tables.reading._options import can_delimit, checked_encoding

# A model must be given the cells that it was trained on, so the rules that change a cell's value have a revision.
# Revision 1 is that of seawall 0.1, and 2 that of 0.2.
REVISION = 3

_RowCount = Annotated[int, msgspec.Meta(ge=0)]
_CodeWidth = Annotated[int, msgspec.Meta(gt=0, le=100)]


class FileOptions(msgspec.Struct, frozen=True):
    """Where the training table lay in its file. Each option applies only to a new file that shows signs of it."""

    encoding: str | None
    sheet: str | None  # its name, if there were several
    given_sheet: str | None
    header: bool | None
    skip_rows: _RowCount | None
    skip_footer: _RowCount | None
    skipped: tuple[int, ...]  # checksums by which to know the skipped rows again
    renamed: dict[str, str]  # each of the file's own names, and the one that was given for it

    def __post_init__(self) -> None:
        if self.encoding is not None:
            checked_encoding(self.encoding)


class CellOptions(msgspec.Struct, frozen=True, rename={"other_units": "stray_units"}):
    """How the training table's cells were written, by column."""

    units: dict[str, str]  # of the numbers that had one
    other_units: dict[str, list[str]]  # of the cells that were taken as missing
    fractions: tuple[str, ...]  # columns of bare numbers within 1 of 0, for which a percentage can stand
    widths: dict[str, _CodeWidth]  # of codes with leading zeros


class StoredReadOptions(
    msgspec.Struct, frozen=True, omit_defaults=True, rename={"lenient": "untidy", "stated_revision": "revision"}
):
    """These settle what a new table leaves open, as one of a single row often does."""

    names: tuple[str, ...] | None  # of a table whose columns were named by position
    delimiter: str | None
    decimal: Annotated[str, msgspec.Meta(pattern="^[.,]$")] | None
    date_order: Annotated[str, msgspec.Meta(pattern="^(dmy|mdy|ymd)$")] | None
    missing: tuple[str, ...] | None
    lenient: tuple[str, ...]  # columns of numbers or dates in which other text is read as missing
    verbatim: tuple[str, ...]
    # Revision 1 has none of the rest, and revision 2 only the next two.
    file: FileOptions | None = None
    cells: CellOptions | None = None
    stated_revision: Annotated[int, msgspec.Meta(ge=3, le=REVISION)] | None = None
    is_decimal_given: bool = False  # by the user, and not guessed
    is_target_text: bool = False  # stored as strings, in a format that also has numbers and booleans

    def __post_init__(self) -> None:
        if self.delimiter is not None and not can_delimit(self.delimiter):
            raise ValueError("unknown delimiter")
        if self.names is not None and len(set(self.names)) < len(self.names):
            raise ValueError("a name is repeated")

    @property
    def revision(self) -> int:
        return self.stated_revision or (1 if self.cells is None else 2)

    def restricted_to(self, columns: Collection[str]) -> Self:
        """Leave out all that was learnt from the cells of other columns."""

        def kept(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(name for name in names if name in columns)

        def entries(by_column: dict[str, Any]) -> dict[str, Any]:
            return {name: entry for name, entry in by_column.items() if name in columns}

        cells = self.cells
        if cells is not None:
            cells = CellOptions(
                entries(cells.units), entries(cells.other_units), kept(cells.fractions), entries(cells.widths)
            )
        return replace(self, lenient=kept(self.lenient), verbatim=kept(self.verbatim), cells=cells)

    def classes_as_given(self, classes: list[Any] | None) -> list[Any] | None:
        """Give a model's classes the type that the training table had: strings as strings, booleans as booleans."""
        if classes is not None and self.is_target_text:
            return list(map(str, classes))
        return [False, True] if classes == ["false", "true"] else classes

    def to_json(self) -> Any:
        return msgspec.to_builtins(self)

    @classmethod
    def from_json(cls, entry: Any) -> Self:
        """Raise ValueError if ``entry`` is not what `to_json` gives."""
        try:
            return msgspec.convert(entry, cls)
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from error


NO_TRAINING = StoredReadOptions(None, None, None, None, None, (), ())
