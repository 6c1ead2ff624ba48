"""A record of a model's errors on labelled rows that it has not seen."""

import numpy as np
import scipy.linalg

from seawall.estimators.deployed import Errors, Spread
from seawall.evaluation import Sample
from seawall.storage import StoredModel, conformal_scores, modelled_losses
from seawall.subgroups import Grouping
from seawall.tabular.rows._rows import Rows


def with_errors(
    model: StoredModel, spread: Spread, rows: Rows, outputs: np.ndarray, chances: np.ndarray, grouping: Grouping | None
) -> StoredModel:
    """``chances`` are the calibrated outputs."""
    with np.errstate(all="ignore"):
        scores = conformal_scores(model, spread, rows.features, rows.y, outputs, chances)
        losses = rows.outcomes(outputs).losses, modelled_losses(model, spread, rows.features, outputs, chances)
    if not len(rows) or not np.isfinite([scores, *losses]).all():
        return model
    loss, modelled = (float(np.average(each, weights=rows.weights)) for each in losses)
    base = Sample(losses[0], rows.weights).base
    errors = Errors(spread, scores, loss, float(scipy.linalg.norm(base * (losses[0] - loss))), modelled)
    return model.with_stages(errors.with_scores(scores, rows.weights, grouping, rows.subgroups))
