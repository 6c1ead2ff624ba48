"""The ordinary and the robust model, measured on the held-out rows."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seawall._core import InputError
from seawall.evaluation import of_numbers, of_probabilities
from seawall.report import Audit, Comparison
from seawall.report.blocks import JSON_FORMAT
from seawall.risks import Risk
from seawall.storage import StoredModel
from seawall.workflow.audit import make_audit
from seawall.workflow.rows import Rows
from seawall.workflow.selection import Choice, FitSpec, Training


class Fitted(NamedTuple):
    stored: StoredModel
    risk: Risk
    gap: float | None  # if it is certified


def compare(ordinary: Fitted, robust: Fitted, choice: Choice, training: Training, spec: FitSpec) -> Comparison:
    source, roles, *_ = training.prepared
    title = f"{roles.target} from {Path(source.name).name}"
    gaps = None if ordinary.gap is None or robust.gap is None else (ordinary.gap, robust.gap)
    audits = _audit(ordinary.stored, training.held, spec), _audit(robust.stored, training.held, spec)
    searched, notes = spec.risk is None, spec.notes.lines
    return Comparison(title, *audits, choice.kind.name, robust.risk, searched, gaps, choice.candidates, notes)


def _audit(model: StoredModel, held: Rows, spec: FitSpec) -> Audit:
    outputs = model.outputs(held.features)
    outcomes = of_numbers(held.y, outputs[:, 0]) if held.classes is None else of_probabilities(held.y, outputs)
    if not np.isfinite(outcomes.losses).all():
        raise InputError("The loss overflows on the held-out rows. Look for extreme values, or rescale the target.")
    return make_audit(
        outcomes, held.weights, held.subgroups, held.ids, held.features, protect=spec.protect, seed=spec.seed
    )


def summary_of(report: Comparison, training: Training) -> dict[str, Any]:
    """The figures of ``fit --json``."""
    gaps = report.gaps or (None, None)
    return {
        "format": JSON_FORMAT,
        "rows": training.rows_read,
        "task": training.held.task,
        "model": report.model,
        "risk": repr(report.risk),
        "ordinary": report.ordinary.figures() | {"gap": gaps[0]},
        "robust": report.robust.figures() | {"gap": gaps[1]},
        "verdict": report.verdict,
        "protect": report.robust.protect,
        "training_rows": training.rows,
        "test_rows": report.robust.rows,
    }
