"""From a table to a model and its held-out figures."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from seawall._core._checks import check_integer, check_number
from seawall._core._files import check_outputs
from seawall.models import DROLinearClassifier, DROLinearRegressor
from seawall.risks import CVaR, Mean, Risk, WorstSubgroup
from seawall.storage import StoredModel
from seawall.tables import Encoder, read_table
from seawall.workflow._model import TableModel
from seawall.workflow._risk_text import parse_risk
from seawall.workflow._rows import Roles, select_rows
from seawall.workflow._split import hold_out


def fit_table(
    table: Any,
    *,
    target: str,
    subgroups: str | Sequence[str] = (),
    protect: float = 0.1,
    risk: Risk | str | None = None,
    drop: str | Sequence[str] = (),
    task: str = "auto",
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    log: Callable[[str], None] = lambda _: None,
) -> TableModel:
    """Hold rows out, train the ordinary and the robust model, and return the robust one."""
    check_number("protect", protect, above=0, at_most=1)
    check_integer("seed", seed, at_least=0)
    check_outputs([] if out is None else [Path(out) / "model.seawall"], [table])
    risk = parse_risk(risk) if isinstance(risk, str) else risk or (WorstSubgroup() if subgroups else None)
    source = read_table(table)
    rows = select_rows(source, Roles.of(source, target=target, subgroups=subgroups, drop=drop), task, log)
    train, test = (rows.take(part) for part in hold_out(rows, seed))
    encoder = Encoder.fit(train.features)
    X, held_X = encoder.for_linear(train.features), encoder.for_linear(test.features)
    summary: dict[str, Any] = {"format": 1, "rows": source.frame.height, "task": rows.task, "model": "linear"}
    for name, each in (("ordinary", Mean()), ("robust", risk)):
        estimator = DROLinearRegressor(each) if rows.classes is None else DROLinearClassifier(each)
        estimator.fit(X, train.y, subgroups=train.subgroups if isinstance(each, WorstSubgroup) else None)
        losses, errors = estimator.losses(held_X, test.y), 1.0 * (estimator.predict(held_X) != test.y)
        worst = [
            None if test.subgroups is None else float(WorstSubgroup()(v, subgroups=test.subgroups))
            for v in (losses, errors)
        ]
        summary["risk"] = repr(estimator.risk_)
        summary[name] = {
            "mean_loss": float(losses.mean()),
            "tail_loss": float(CVaR(tail=protect)(losses)),
            "worst_subgroup_loss": worst[0],
            "accuracy": None if rows.classes is None else 1 - float(errors.mean()),
            "worst_subgroup_accuracy": None if rows.classes is None or worst[1] is None else 1 - worst[1],
            "gap": estimator.gap_,
        }
    model = TableModel(StoredModel(encoder, estimator, target, rows.classes, summary))
    if out is not None:
        model.save(Path(out) / "model.seawall")
    return model
