"""From cells as they were written to numbers, dates and labels."""

from seawall.tables.cells._columns import ColumnReader, type_name
from seawall.tables.cells._dates import are_iso_days, dates_from_numbers, has_full_years, looks_like_date
from seawall.tables.cells._labels import (
    MOST_LABELS,
    SPELLED_CONTROLS,
    boolean_words,
    differ_only_in_spelling,
    has_spelling_variants,
    label_keys,
    match_labels,
    spelling_predicts,
)
from seawall.tables.cells._markers import sentinel_notes
from seawall.tables.cells._numbers import (
    PROBE_ROWS,
    WrittenNumbers,
    as_displayed,
    looks_like_number,
    narrowed,
    plain_type,
    spelled_without_mark,
    with_plain_comma,
)
from seawall.tables.cells._whole_columns import WholeColumns
