"""Excel workbooks."""

import io
import re
import zipfile

import fastexcel
import polars as pl

from seawall._core import InputError, Message, Option, listed, quoted, suggestion
from seawall.tables.cells import spelled_without_mark
from seawall.tables.formats._bytes import ZIP_ERRORS
from seawall.tables.formats._encoding import FORMATS
from seawall.tables.formats._grid import named_rows
from seawall.tables.formats._layout import SAMPLE_ROWS, find_layout
from seawall.tables.formats._margins import FOOTER_ROWS, footer_length, lines_above, remember_skipped
from seawall.tables.reading import MAX_SHEET_CELLS, Job, check_size, unpacked_limit

_COVER_SHARE = 0.25  # a sheet that is smaller than this share of the largest is a cover or a legend
_DAY_ZERO = "1899-12-31"
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_ERROR_CELL = re.compile(rb'(\bt="e"[^>]*>(?:<(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>)?)?<(?:\w+:)?v>)#[^<]*')


def read_workbook(content: bytes, job: Job) -> pl.DataFrame:
    try:
        text, numbers = _checked_cells(content, job)
    except InputError:
        raise
    except (fastexcel.FastExcelError, *ZIP_ERRORS) as error:
        raise InputError(
            f"Cannot open {job.name} as a workbook: it is damaged, has a password, or is another kind of archive. "
            + FORMATS
        ) from error
    filled = text.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series().arg_true()
    filled = filled.filter(filled >= _rows_above(text, job))
    top, bottom = (filled[0], filled[-1] + 1) if len(filled) else (0, 0)
    sample = text[top:bottom].head(SAMPLE_ROWS).fill_null("").rows()
    layout = find_layout(sample, job, range(top + 1, bottom + 1))
    first, wanted = top + layout.first, job.options.skip_footer or job.trained_file.skip_footer or 0
    skipped = footer_length(text[first:bottom].tail(2 * wanted + FOOTER_ROWS).fill_null("").rows(), layout, job)
    rows = slice(first, max(first, filled[-skipped - 1] + 1) if skipped < len(filled) else first)
    columns = [_numbers_or_text(*pair, job) for pair in zip(text[rows], numbers[rows], strict=True)]
    return pl.DataFrame([_with_times(column, job) for column in named_rows(pl.DataFrame(columns), layout, job)])


def _checked_cells(content: bytes, job: Job) -> tuple[pl.DataFrame, pl.DataFrame]:
    if content.startswith(b"PK"):
        _check_unpacked_size(content, job)
    try:
        return _cells(content, job)
    except fastexcel.CalamineError as error:
        if "Unsupported cell error" not in str(error):
            raise
    return _cells(_with_known_errors(content), job)


def _with_times(column: pl.Series, job: Job) -> pl.Series:
    """A time of day is stored as a moment on the day before the calendar begins. In other formats it is text."""
    if column.dtype != pl.String or job.revision == 1:
        return column
    are_times = not job.expected and column.str.starts_with(_DAY_ZERO).all()
    if not are_times and not job.shows_as_text(column.name):
        return column
    return column.replace(_DAY_ZERO, "00:00:00").str.strip_prefix(f"{_DAY_ZERO} ")


def _rows_above(text: pl.DataFrame, job: Job) -> int:
    given = job.options.skip_rows
    count = (job.trained_file.skip_rows or 0) if given is None else given
    above, below = (rows.fill_null("").rows() for rows in (text[:count], text[count : count + FOOTER_ROWS]))
    if given is None:
        return lines_above(above, below, job) or 0
    remember_skipped(above, below, job)
    return given


def _with_known_errors(content: bytes) -> bytes:
    """calamine refuses a whole sheet for one of Excel's newer errors, such as #SPILL!."""
    mended = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(mended, "w") as new:
        for name in dict.fromkeys(old.namelist()):
            new.writestr(name, _ERROR_CELL.sub(rb"\1#N/A", old.read(name)))
    return mended.getvalue()


def _check_unpacked_size(content: bytes, job: Job) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limit = unpacked_limit(len(content))
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise InputError(f"{job.name} unpacks to more than the limit of {limit / 2**20:,.0f} MiB. Save it as CSV.")
        # A sheet is held as a full rectangle, so one stray cell in a far corner can take gigabytes.
        for member in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            with archive.open(member) as file:
                corner = _DIMENSION.search(file.read(4096))
            if corner:
                columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(corner[1][::-1]))
                check_size(f"A sheet of {job.name}", int(corner[2]), columns, MAX_SHEET_CELLS)


def _choose_sheet(book: fastexcel.ExcelReader, job: Job) -> str:
    names, trained = book.sheet_names, job.trained_file
    if job.options.sheet is not None:
        return _named_sheet(job.options.sheet, names, job)
    if len(names) == 1:
        return names[0]
    wanted = trained.sheet if trained.sheet in names else trained.given_sheet
    if wanted is None:
        return _first_large_sheet(book, job)
    job.note(f"Read the sheet {quoted(wanted)} of {job.name}, as in training; ", Option("sheet"), " picks another.")
    return _named_sheet(wanted, names, job)


def _named_sheet(wanted: str, names: list[str], job: Job) -> str:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    found = (numbered | {name.strip().casefold(): name for name in names}).get(wanted.strip().casefold())
    if found is not None:
        return found
    advice = suggestion(wanted, names) or f"Its sheets are {listed(names, 20)}."
    if job.options.sheet is None:
        advice = Message(advice, " The training table was on that sheet; pick another with ", Option("sheet"), ".")
    raise InputError(Message(f"{job.name} has no sheet {quoted(wanted)}. ", advice))


def _first_large_sheet(book: fastexcel.ExcelReader, job: Job) -> str:
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names)
    sizes = {sheet.name: sheet.height * sheet.width if sheet.visible == "visible" else 0 for sheet in sheets}
    if not sizes:
        raise InputError(f"{job.name} has no sheets. {FORMATS}")
    chosen = next(name for name, size in sizes.items() if size >= _COVER_SHARE * max(sizes.values()))
    others = [name for name, size in sizes.items() if size and name != chosen]
    if others:
        choice = f"Read the sheet {quoted(chosen)} of {job.name}, not {listed(others)}; "
        job.note(choice, Option("sheet"), " picks another.")
    return chosen


def _cells(content: bytes, job: Job) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Load every cell as text, and the cells that are stored as numbers.

    fastexcel rounds a number when it gives it as text, and parses text when asked for a number. Asked for booleans,
    it answers only for numbers and booleans, which tells the two apart.
    """
    book = fastexcel.read_excel(content)
    sheet = _choose_sheet(book, job)
    job.sheet = sheet if len(book.sheet_names) > 1 else None

    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype))

    texts, numbers = [], []
    for text, number, truth in zip(load("string"), load("float"), load("boolean"), strict=True):
        numbers.append(number.set(truth.is_null() | text.is_in(["true", "false"]), None))
        exact = numbers[-1].cast(pl.String).str.strip_suffix(".0")
        texts.append(exact.fill_null(text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")))
    return pl.DataFrame(texts or {"": [""]}), pl.DataFrame(numbers)


def _numbers_or_text(text: pl.Series, numbers: pl.Series, job: Job) -> pl.Series:
    """A column's stored numbers must not depend on the decimal mark that its text cells have."""
    if text.null_count() == numbers.null_count() < len(text):
        return numbers
    job.has_stored_numbers = True
    return spelled_without_mark(text, numbers.is_not_null())
