"""The stages at the two ends: how a table is read and encoded, and what a quantity's raw score means."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from seawall._core.scores import Objective
from seawall._core.trees import Arrays
from seawall.tables import Encoder, StoredReadOptions
from seawall.tabular.stages._stage import Layout, Stage


@dataclass(frozen=True, kw_only=True, eq=False)
class Reading(Stage):
    """How the training table was written, which settles what a new table leaves open."""

    key = "habits"
    options: StoredReadOptions

    def to_stored(self) -> tuple[Any, Arrays]:
        return self.options.to_json(), {}

    @classmethod
    def from_stored(cls, entry: Any, arrays: Arrays) -> Self:
        return cls(options=StoredReadOptions.from_json(entry))


@dataclass(frozen=True, kw_only=True, eq=False)
class Encoding(Stage):
    """How each column becomes numbers."""

    key = "encoder"
    encoder: Encoder

    def to_stored(self) -> tuple[Any, Arrays]:
        return self.encoder.to_json(), {}

    @classmethod
    def from_stored(cls, entry: Any, arrays: Arrays) -> Self:
        return cls(encoder=Encoder.from_json(entry))


@dataclass(frozen=True, kw_only=True, eq=False)
class Link(Stage):
    """A quantity's loss, which names the link that `Model.predictions_of` applies after the last stage."""

    key = "objective"
    loss: str
    quantile: float | None = None
    power: float | None = None
    never_negative: bool

    @classmethod
    def of(cls, objective: Objective) -> Self:
        return cls(**objective.settings, never_negative=objective.never_negative)

    @cached_property
    def objective(self) -> Objective:
        return Objective.of(self.loss, self.quantile, self.power)._replace(never_negative=self.never_negative)

    def check(self, layout: Layout) -> None:
        Objective.of(self.loss, self.quantile, self.power)  # its InputError is a ValueError
