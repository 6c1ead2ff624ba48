"""Text labels: those that are the same but for their spelling, and codes that look like numbers."""

from collections.abc import Sequence

import polars as pl

from seawall._core import printable
from seawall.tables.cells._markers import without_markers
from seawall.tables.reading import Job

# Past this a column holds identifiers or prose, in which letter case can matter.
MOST_LABELS = 10_000
_TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1"], "true") | dict.fromkeys(["false", "f", "no", "n", "0"], "false")
# They can act on a terminal, so CSV that seawall writes spells them out.
_CONTROLS = map(chr, [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)])
SPELLED_CONTROLS = {control: printable(control) for control in _CONTROLS if control not in "\t\n"}

# V57, E878.1, AB-12 and 12B. A small letter after a number is more often a unit.
_CODE = r"^([A-Za-z]{1,4}[-_]?[0-9][0-9A-Za-z.]*|[0-9]+-?[A-Z]{1,2}[0-9]*)$"
_FEWEST_CODES = 3  # one or two could be slips of the finger
_WIDEST_CODE = 30

# Two spellings are two labels if each has enough rows for a chi-squared test of the target, and fails it clearly.
_COMMON_SPELLING_ROWS = 10
_SIGNIFICANCE = 1e-4
_TARGET_BINS = 4


def tidy_text(cells: pl.Series) -> pl.Series:
    return cells.str.normalize("NFC").str.replace_all(r"[\s\x00\u{200b}\u{feff}]+", " ").str.strip_chars()


def label_keys(labels: pl.Series) -> pl.Series:
    """Give one key to labels that differ only in spaces, case, a final full stop or CSV escapes, or as 1 and 1.0."""
    folded = tidy_text(labels.str.normalize("NFKC")).str.to_lowercase()
    folded = folded.str.replace("^'+ ?([-=+@])", "$1").str.replace_many(SPELLED_CONTROLS)
    return folded.str.replace(r"^(-?[0-9]+|[0-9]{2}:[0-9]{2}:[0-9]{2})\.0+$", "$1").str.replace(r"([^.])\.$", "$1")


def boolean_words(labels: pl.Series) -> pl.Series:
    """Give the word true or false for the usual spellings of those, and null for other labels."""
    return label_keys(labels).replace_strict(_TRUTH, default=None, return_dtype=pl.String)


def _is_boolean(labels: pl.Series) -> bool:
    # T and F are true and false together, but F alone, or beside N, is something else.
    keys = set(label_keys(labels))
    letters = keys & {"t", "f", "y", "n"}
    return keys <= _TRUTH.keys() and (letters <= {"t", "f"} or letters <= {"y", "n"} or len(keys) > 4)


def has_spelling_variants(labels: pl.Series) -> bool:
    """Whether two of the labels differ only in spelling, which shows that spelling matters among them."""
    distinct = labels.drop_nulls().unique()
    return _merge_keys(distinct).n_unique() < len(distinct)


def _merge_keys(labels: pl.Series) -> pl.Series:
    return boolean_words(labels) if _is_boolean(labels.drop_nulls()) else label_keys(labels)


def spelling_predicts(labels: pl.Series, target: pl.Series) -> bool:
    """Whether common spellings of one label differ in the target, as the genotypes AA, Aa and aa do."""
    if target.dtype != pl.String and target.n_unique() > _TARGET_BINS:
        target = target.rank("min").cast(pl.Int64) * _TARGET_BINS // (target.count() + 1)
    counts = pl.DataFrame({"label": labels, "target": target}).drop_nulls().group_by("label", "target").len()
    counts = counts.group_by(tidy_text(counts["label"]), "target").agg(pl.sum("len"))
    counts = counts.with_columns(key=_merge_keys(counts["label"]))
    common = counts.filter(pl.sum("len").over("label") >= _COMMON_SPELLING_ROWS)
    groups = common.filter(pl.n_unique("label").over("key") > 1).partition_by("key")
    if not groups:
        return False
    from scipy.stats import chi2_contingency  # slow to import, and seldom needed

    tables = (group.pivot("target", index="label", values="len")[:, 1:].fill_null(0).to_numpy() for group in groups)
    return any(chi2_contingency(table).pvalue < _SIGNIFICANCE / len(groups) for table in tables)


def tidy_labels(column: pl.Series, job: Job) -> pl.Series:
    """Make markers null, and tidy each label without a look at the others."""
    spellings = column.drop_nulls().unique()
    tidy = without_markers(tidy_text(spellings), job.label_markers, job)
    is_changed = tidy.ne_missing(spellings)
    return column.replace(spellings.filter(is_changed), tidy.filter(is_changed)) if is_changed.any() else column


def read_labels(
    column: pl.Series, job: Job, counts: pl.DataFrame | None, *, lowers_booleans: bool
) -> tuple[pl.Series, dict[str, str]]:
    """Make markers null and give each label its commonest spelling. Also return the spellings that this replaced.

    For a part of a column, ``counts`` says how often each spelling is ``written`` in the whole.
    """
    spellings = _spellings(column if counts is None else counts["written"])
    if spellings is None:
        return without_markers(column, job.label_markers, job), {}
    table = pl.DataFrame({"written": spellings, "tidy": without_markers(tidy_text(spellings), job.label_markers, job)})
    keys = _merge_keys(table["tidy"])
    label = pl.col("tidy")
    if keys.n_unique() < table["tidy"].n_unique():
        counts = column.rename("written").value_counts() if counts is None else counts
        table = table.join(counts, on="written", maintain_order="left")
        table = table.with_columns(pl.col("count").sum().over("tidy"))
        label = label.sort_by("count", "tidy", descending=[True, False]).first().over("key")
    table = table.with_columns(key=keys).with_columns(label=label)
    if lowers_booleans and set(table["label"].drop_nulls().str.to_lowercase()) <= {"true", "false"}:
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


def match_labels(labels: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """Find for each label that has one the known label that it is or that it spells differently."""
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


def are_codes(cells: pl.Series, values: pl.Series) -> bool:
    """Whether the few cells that are no numbers show the rest to be codes too. Measurements seldom repeat."""
    unparsed = cells.filter(values.is_null()).drop_nulls()
    coded = unparsed.str.contains(_CODE).sum()
    if coded <= len(unparsed) / 2:
        return False
    if cells.str.contains("^0[0-9]").any():
        return True
    numbers = values.drop_nulls()
    return coded >= _FEWEST_CODES and numbers.n_unique() <= len(numbers) / 2 and bool((numbers >= 0).all())


def code_width(labels: pl.Series) -> int | None:
    """Find the number of digits to which zeros fill every numeric code, if there is one."""
    widths = labels.filter(labels.str.starts_with("0")).str.extract(r"^(0[0-9]+)(\.[0-9]+)?$").str.len_bytes()
    widths = widths.drop_nulls().unique()
    if len(widths) != 1 or widths[0] > _WIDEST_CODE:
        return None
    return None if _are_shorter(labels, widths[0]).any() else int(widths[0])


def with_zeros(labels: pl.Series, width: int) -> pl.Series:
    """Spreadsheets and data frames store the code 008 as the number 8."""
    filled = labels.str.extract("^([0-9]+)").str.zfill(width) + labels.str.replace("^[0-9]+", "")
    return filled.zip_with(_are_shorter(labels, width), labels).alias(labels.name)


def _are_shorter(labels: pl.Series, width: int) -> pl.Series:
    return labels.str.contains(rf"^[0-9]{{1,{max(width - 1, 1)}}}(\.[0-9]+)?$").fill_null(False)
