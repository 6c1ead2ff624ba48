"""How to fit one model, which may be an average."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seawall.estimators.kinds import ModelKind

_CLIPPED = 0.005  # of the rows, at each end
_FEW_VALUES = 24  # a column of these has no tails to cut

Bounds = dict[str, list[float]]


class Plan(NamedTuple):
    kind: ModelKind
    params: dict[str, Any]
    folds: Sequence[Any] = ()  # fitted models to average with
    clips: bool = False  # whether numbers are cut to the bulk of their training range
    partner: "Plan | None" = None  # of another kind
    partner_share: float = 0.0


def bounds_of(features: pl.DataFrame) -> Bounds:
    numbers = (
        column.drop_nulls().cast(pl.Float64) for column in features if column.dtype.is_numeric() and column.count()
    )
    cuts = ((each, _CLIPPED * (each.n_unique() > _FEW_VALUES)) for each in numbers)
    return {each.name: np.quantile(each.to_numpy(), [cut, 1 - cut]).tolist() for each, cut in cuts}
