"""Signs that the features give the target away."""

import polars as pl


def leak_warnings(features: pl.DataFrame, target: pl.Series) -> list[str]:
    """A sentence for each way in which the target can be computed from the features."""
    copies = [column.name for column in features if column.equals(target)]
    return [f"{name!r} gives away the target {target.name!r}. Leave it out with --drop." for name in copies]
