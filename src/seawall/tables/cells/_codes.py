"""Codes that look like numbers."""

import polars as pl

# V57, E878.1, AB-12 and 12B. A small letter after a number is more often a unit.
_CODE = r"^([A-Za-z]{1,4}[-_]?[0-9][0-9A-Za-z.]*|[0-9]+-?[A-Z]{1,2}[0-9]*)$"
_FEWEST_CODES = 3
_WIDEST = 30


def are_codes(cells: pl.Series, values: pl.Series) -> bool:
    """Whether the few cells that are no numbers show the rest to be codes too. Measurements seldom repeat."""
    strays = cells.filter(values.is_null()).drop_nulls()
    coded = strays.str.contains(_CODE).sum()
    if coded <= len(strays) / 2:
        return False
    if cells.str.contains("^0[0-9]").any():
        return True
    numbers = values.drop_nulls()
    return coded >= _FEWEST_CODES and numbers.n_unique() <= len(numbers) / 2 and bool((numbers >= 0).all())


def code_width(labels: pl.Series) -> int | None:
    """The number of digits to which zeros fill every numeric code, if there is one."""
    widths = labels.filter(labels.str.starts_with("0")).str.extract(r"^(0[0-9]+)(\.[0-9]+)?$").str.len_bytes()
    widths = widths.drop_nulls().unique()
    if len(widths) != 1 or widths[0] > _WIDEST:
        return None
    return None if _are_shorter(labels, widths[0]).any() else int(widths[0])


def with_zeros(labels: pl.Series, width: int) -> pl.Series:
    """Spreadsheets and data frames store the code 008 as the number 8."""
    filled = labels.str.extract("^([0-9]+)").str.zfill(width) + labels.str.replace("^[0-9]+", "")
    return filled.zip_with(_are_shorter(labels, width), labels).alias(labels.name)


def _are_shorter(labels: pl.Series, width: int) -> pl.Series:
    return labels.str.contains(rf"^[0-9]{{1,{max(width - 1, 1)}}}(\.[0-9]+)?$").fill_null(False)
