"""Text labels that are the same but for their spelling."""

import functools
from collections.abc import Sequence
from itertools import product

import polars as pl

from seawall.tables.reading import Job

# Past this a column holds identifiers or prose, in which letter case can matter.
MOST_LABELS = 10_000
_TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1"], "true") | dict.fromkeys(["false", "f", "no", "n", "0"], "false")


def tidy_text(cells: pl.Series) -> pl.Series:
    return cells.str.normalize("NFC").str.replace_all(r"[\s\x00\u{200b}\u{feff}]+", " ").str.strip_chars()


def label_keys(labels: pl.Series) -> pl.Series:
    """Equal for labels that differ only in spaces, letter case, a final full stop, or as 1 does from 1.0."""
    folded = tidy_text(labels.str.normalize("NFKC")).str.to_lowercase()
    return folded.str.replace(r"^(-?[0-9]+|[0-9]{2}:[0-9]{2}:[0-9]{2})\.0+$", "$1").str.replace(r"([^.])\.$", "$1")


def boolean_words(labels: pl.Series) -> pl.Series:
    """The word true or false for the usual spellings of those, and null for other labels."""
    return label_keys(labels).replace_strict(_TRUTH, default=None, return_dtype=pl.String)


def _is_boolean(labels: pl.Series) -> bool:
    # T and F are true and false together, but F alone, or beside N, is something else.
    keys = set(label_keys(labels))
    letters = keys & {"t", "f", "y", "n"}
    return keys <= _TRUTH.keys() and (letters <= {"t", "f"} or letters <= {"y", "n"} or len(keys) > 4)


def has_spelling_variants(labels: pl.Series) -> bool:
    """Whether two of the labels differ only in spelling, which shows that spelling matters among them."""
    distinct = labels.drop_nulls().unique()
    return (boolean_words if _is_boolean(distinct) else label_keys)(distinct).n_unique() < len(distinct)


def tidy_labels(column: pl.Series, job: Job) -> pl.Series:
    """With markers as null, and each label tidied without a look at the others."""
    spellings = column.drop_nulls().unique()
    tidy = without_markers(tidy_text(spellings), job.label_markers, job)
    is_changed = tidy.ne_missing(spellings)
    return column.replace(spellings.filter(is_changed), tidy.filter(is_changed)) if is_changed.any() else column


def read_labels(column: pl.Series, job: Job, counts: pl.DataFrame | None = None) -> tuple[pl.Series, dict[str, str]]:
    """With markers as null and each label in its commonest spelling, and the spellings that this replaced.

    For a part of a column, ``counts`` says how often each spelling is ``written`` in the whole.
    """
    spellings = _spellings(column if counts is None else counts["written"])
    if spellings is None:
        return without_markers(column, job.label_markers, job), {}
    table = pl.DataFrame({"written": spellings, "tidy": without_markers(tidy_text(spellings), job.label_markers, job)})
    keys = boolean_words(table["tidy"]) if _is_boolean(table["tidy"].drop_nulls()) else label_keys(table["tidy"])
    label = pl.col("tidy")
    if keys.n_unique() < table["tidy"].n_unique():
        counts = column.rename("written").value_counts() if counts is None else counts
        table = table.join(counts, on="written", maintain_order="left")
        table = table.with_columns(pl.col("count").sum().over("tidy"))
        label = label.sort_by("count", "tidy", descending=[True, False]).first().over("key")
    table = table.with_columns(key=keys).with_columns(label=label)
    if set(table["label"].drop_nulls().str.to_lowercase()) <= {"true", "false"}:
        table = table.with_columns(pl.col("tidy", "label").str.to_lowercase())
    changed = table.filter(pl.col("label").ne_missing(pl.col("written")))
    merged = dict(table.filter(pl.col("label") != pl.col("tidy")).select("tidy", "label").sort("tidy").rows())
    return column.replace(changed["written"], changed["label"]) if len(changed) else column, merged


def _spellings(column: pl.Series) -> pl.Series | None:
    early = column.head(2 * MOST_LABELS).drop_nulls().unique()
    if len(early) > MOST_LABELS:
        return None
    # Looking cells up in a small set is quicker than collecting them.
    spellings = early.append(column.filter(~column.is_in(early.implode())).unique())
    return spellings if len(spellings) <= MOST_LABELS else None


def without_markers(column: pl.Series, markers: frozenset[str], job: Job) -> pl.Series:
    """Stripped, and null where a cell is one of the markers in any letter case."""
    column = column.str.strip_chars()
    cases = _every_case(markers)
    is_marker = column.str.to_lowercase().is_in(list(markers)) if cases is None else column.is_in(cases)
    if job.matches_values and any(marker[-1:].isdigit() for marker in markers):
        is_marker |= column.str.replace(r"^(-?[0-9]+)[.,](0{1,2}|0{4,})$", "$1").is_in(list(markers))
    if not is_marker.any():
        return column
    job.markers_seen.update(column.filter(is_marker).unique())
    return column.set(is_marker.fill_null(False), None)


@functools.lru_cache(8)
def _every_case(markers: frozenset[str]) -> list[str] | None:
    """Looking up every spelling of short markers is twenty times quicker than lowering a column."""
    if max(map(len, markers)) > 8:
        return None
    return ["".join(each) for marker in markers for each in product(*({letter, letter.upper()} for letter in marker))]


def match_labels(labels: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """For each label that has one, the known label that it is or that it spells differently."""
    exact = set(known)
    matches = {label: label for label in labels if label in exact}
    others = pl.Series([label for label in labels if label not in exact], dtype=pl.String)
    if others.is_empty() or not known:
        return matches
    targets = pl.Series(known, dtype=pl.String)
    key = boolean_words if _is_boolean(targets) else label_keys
    by_key = dict(zip(key(targets).reverse(), targets.reverse(), strict=True))
    return matches | {label: by_key[same] for label, same in zip(others, key(others), strict=True) if same in by_key}


def differ_only_in_spelling(labels: pl.Series) -> bool:
    """Whether there are several, and they differ only in spelling."""
    distinct = tidy_text(labels.drop_nulls().unique()).replace("", None).drop_nulls().unique()
    return len(distinct) > 1 and label_keys(distinct).n_unique() == 1
