"""Stata, SPSS and SAS files, through pyreadstat."""

import re
from typing import Any

import polars as pl

from seawall._core import InputError, is_missing, quoted
from seawall.tables.files import Content, opened
from seawall.tables.formats._frames import assemble
from seawall.tables.formats._plain import from_values
from seawall.tables.reading import Job, check_size, name_key

# How each kind of file begins: its program, and pyreadstat's function for it.
_FORMATS = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": ("Stata", "read_dta"),
    rb"\$FL[23]": ("SPSS", "read_sav"),
    rb"\x00{12}\xc2\xea\x81\x60": ("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("SAS", "read_xport"),
}


def statistical_format(content: Content) -> tuple[str, str] | None:
    return next((found for start, found in _FORMATS.items() if re.match(start, content[:32])), None)


def read_statistical(content: Content, program: str, function: str, job: Job) -> pl.DataFrame:
    """Where most values have labels they are codes, and are read as those labels."""
    try:
        import pyreadstat
    except ImportError as error:
        raise InputError(
            f"{job.name} is a file of {program}, which needs pyreadstat. Run pip install 'seawall[stats]', or save "
            "it as CSV."
        ) from error
    try:
        with opened(content) as file:
            columns, about = getattr(pyreadstat, function)(file, output_format="dict", encoding=job.reading.encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise InputError(
            f"Cannot read {job.name} as a file of {program} ({error}). Copy it again, or give its --encoding."
        ) from error
    check_size(job.name, about.number_rows or 0, len(columns))
    cells = []
    for name, values in columns.items():
        labels = about.variable_value_labels.get(name, {})
        is_coded = bool(labels) and _is_coded(name, values, labels, job)
        cells.append(from_values([labels.get(value, value) for value in values] if is_coded else values))
    return assemble(cells, list(columns), job)


def _is_coded(name: str, values: list[Any], labels: dict[Any, str], job: Job) -> bool:
    """A given or trained type decides first."""
    if name_key(name) in map(name_key, [*job.expected, *job.reading.types]):
        return name_key(name) in job.textual_keys
    distinct = {value for value in values if not is_missing(value)}
    labelled = sorted(distinct & labels.keys())
    if 0 < len(labelled) <= len(distinct) / 2:
        job.notes.append(
            f"Read the stored values of {quoted(name)}, though {labelled[-1]} has the label "
            f"{quoted(labels[labelled[-1]])}; --missing lists those that mean missing."
        )
    return len(labelled) > len(distinct) / 2
