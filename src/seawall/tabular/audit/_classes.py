"""Which class a label or a column's name stands for. Labels are identities, so spelling is the last resort."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import polars as pl

from seawall._core import Option
from seawall.tables import (
    Table,
    boolean_words,
    differ_only_in_spelling,
    has_spelling_variants,
    is_missing_marker,
    label_keys,
    looks_like_date,
    looks_like_number,
)
from seawall.tabular.rows import find_listed

UNNAMED = "\0"  # starts the name of a column that had none
_PROBABILITY = re.compile(
    r"(?i)(?:probability|proba|prob|p)[_ ](.+)|p\((.+)\)|(.+)[_ ](?:probability|proba|prob)", re.DOTALL
)


def match_classes(labels: Sequence[Any], classes: Sequence[Any]) -> dict[Any, int]:
    """The position of each of the distinct labels that has one.

    A looser likeness counts only between one label and one class that nothing closer has claimed.
    """
    found: dict[Any, int] = {}
    for keys_of in (list, _texts, _numbers, _spellings, _truths):
        taken = set(found.values())
        free = [label for label in labels if label not in found]
        if not free or (keys_of is _truths and not all(isinstance(label, str) for label in free)):
            break
        own, theirs = keys_of(free), keys_of(classes)
        uses, position = (
            Counter(own) + Counter(theirs),
            {key: code for code, key in enumerate(theirs) if code not in taken},
        )
        found |= {
            label: position[key]
            for label, key in zip(free, own, strict=True)
            if key is not None and key in position and uses[key] == 2
        }
    return found


def class_in_name(column: str) -> str | None:
    """The label in a name such as ``probability_yes``."""
    match = _PROBABILITY.fullmatch(column)
    return None if match is None else str(match[match.lastindex or 0])


def labels_named_by(columns: Sequence[str], classes: Sequence[Any]) -> list[str] | None:
    """The label in each column's name, such as ``probability_yes`` or ``yes``. None if the names say nothing."""
    if columns[0].startswith(UNNAMED):
        return None
    inner = [class_in_name(name) or name for name in columns]
    start, end = (_shared_length([name[::step] for name in columns]) for step in (1, -1))
    between = [name[start : len(name) - end] for name in columns]
    options = [each for each in (inner, list(columns), between) if len(set(each)) == len(each)]
    counts = [len(match_classes(labels, classes)) for labels in options]
    if max(counts) == min(len(classes), len(columns)):
        return options[counts.index(max(counts))]
    is_numbered = list(columns) == list(map(str, range(len(columns))))  # as pandas does when given no names
    return inner if inner in options and counts[0] and not is_numbered else None


def verbatim_columns(target: str, predictions: Sequence[str], types: Mapping[str, str], cells: Table) -> list[str]:
    """A file's columns of labels, if the model has classes that the reader would merge, convert or take as missing."""
    truth, names = (
        cells.frame[cells.find(target, Option("target"))],
        find_listed(cells, predictions, Option("prediction")),
    )
    if truth.dtype != pl.String:
        return []
    classes = truth.drop_nulls().unique().implode()
    said = [cells.frame[name] for name in names if cells.frame[name].dtype == pl.String]
    said = [column for column in said if 2 * column.is_in(classes).sum() > len(column)]
    headings = [*filter(None, map(class_in_name, cells.frame.columns)), *(names if len(names) > 1 else ())]
    named = pl.Series(headings, dtype=pl.String)
    named = named.filter(named.is_in(classes) | ("'" + named).is_in(classes))
    is_shown = any(
        cells.find(name, Option("types")) == truth.name and kind in ("text", "verbatim") for name, kind in types.items()
    )
    is_shown |= differ_only_in_spelling(truth) or any(map(_is_rewritten, named))
    is_shown |= any(map(_has_twins, [named, *(column.filter(column.is_in(classes)) for column in said)]))
    return [truth.name, *(column.name for column in said)] if is_shown else []


def _is_rewritten(label: str) -> bool:
    is_plain = re.fullmatch(r"-?(0|[1-9][0-9]*)(\.0|\.[0-9]*[1-9])?", label) is not None
    return is_missing_marker(label) or (looks_like_number(label) and not is_plain) or looks_like_date(label)


def _has_twins(labels: pl.Series) -> bool:
    numbers = labels.unique().cast(pl.Float64, strict=False).drop_nulls()
    return numbers.n_unique() < len(numbers) or has_spelling_variants(labels)


def _shared_length(names: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False)))


def _texts(labels: Sequence[Any]) -> list[Any]:
    """`seawall predict` puts an apostrophe before a cell that a spreadsheet would take for a formula."""
    return [re.sub(r"^'(?=\s*[^\w\s])", "", label) if isinstance(label, str) else str(label) for label in labels]


def _numbers(labels: Sequence[Any]) -> list[Any]:
    text = pl.Series(_texts(labels), dtype=pl.String).str.strip_chars().str.to_lowercase()
    return text.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False).fill_nan(None).to_list()


def _spellings(labels: Sequence[Any]) -> list[Any]:
    return label_keys(pl.Series(_texts(labels), dtype=pl.String)).to_list()


def _truths(labels: Sequence[Any]) -> list[Any]:
    return boolean_words(pl.Series(_texts(labels), dtype=pl.String)).to_list()
