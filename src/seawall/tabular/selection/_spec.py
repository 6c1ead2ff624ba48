"""What a fit is asked to do."""

from dataclasses import dataclass
from typing import Any

from seawall._core import InputError, check_choice, refuse
from seawall._core.ranks import RowRanks
from seawall._core.scores import Objective
from seawall.estimators.kinds import KINDS, ModelKind
from seawall.risks import Risk
from seawall.tables import ReadOptions
from seawall.tabular.notes import Log, Notes
from seawall.tabular.rows import Roles


@dataclass(frozen=True, kw_only=True)
class FitSpec:
    """`fit_table` describes each field. The same spec serves a table in memory and a streamed one."""

    table: Any
    test: Any
    reading: ReadOptions
    roles: Roles  # as the user spelled them
    task: str
    objective: Objective | None
    model: str
    risk: Risk | None
    protect: float
    max_mean_increase: float | None
    refit: bool
    seed: int
    stream: bool | None
    ranks: RowRanks | None  # None unless it is distributed
    notes: Notes
    progress: Log

    def __post_init__(self) -> None:
        check_choice("model", self.model, ("auto", *KINDS))
        if self.stream is not None and not isinstance(self.stream, bool):
            refuse("stream", "True, False or None", self.stream)
        if self.objective is not None and self.task == "classification":
            raise InputError("--objective applies only to a quantity. Leave it out, or use --task regression.")
        if self.risk is not None and self.risk._needs_features and (self.stream or self.ranks or self.model == "trees"):
            raise InputError(
                f"{self.risk!r} is for a linear model that is fitted in memory. "
                "Leave out --model trees and --stream, or use a risk of the losses."
            )
        if self.roles.blind and not self.roles.families:
            raise InputError("--blind hides the subgroups' columns from the model. Name them with --subgroups.")
        if self.risk is not None and self.max_mean_increase is not None:
            raise InputError("--max-mean-increase steers the search for a risk, and --risk replaces it. Leave one out.")
        if self.risk is not None and self.risk._uses_subgroups and not self.roles.families:
            raise InputError(f"{self.risk!r} needs subgroups. Name their columns with --subgroups.")

    def kinds(self, *, streamed: bool) -> list[ModelKind]:
        asked = (
            kind for kind in KINDS.values() if self.model in ("auto", kind.name) and (kind.streams or not streamed)
        )
        return [kind for kind in asked if kind.knows_features or not (self.risk and self.risk._needs_features)]
