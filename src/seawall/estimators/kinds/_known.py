"""The closed list of kinds."""

from typing import Any

from seawall._core import InputError
from seawall.estimators.kinds._kind import ModelKind
from seawall.estimators.kinds._linear import Linear
from seawall.estimators.kinds._trees import Trees

KINDS: dict[str, ModelKind] = {kind.name: kind for kind in (Linear(), Trees())}


def kind_of(model: Any) -> ModelKind:
    for kind in KINDS.values():
        if isinstance(model, kind.estimators()):
            return kind
    raise InputError(
        f"estimator must be a seawall estimator or a pipeline that ends in one, got {model!r}. "
        "To tune another model for a risk, use GridSearchCV with seawall.risk_scorer."
    )
