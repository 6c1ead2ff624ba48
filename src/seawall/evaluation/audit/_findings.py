"""Everything that an audit measures. Each part is computed when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from seawall._core import InputError
from seawall.evaluation import Estimate, Outcomes, Sample, estimate
from seawall.evaluation.audit._probabilities import Calibration, calibration_of
from seawall.evaluation.audit._tail import Segment, describe_tail
from seawall.risks import CVaR, Mean, Risk, check_risk

_SHARES = (1.0, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01)


@dataclass(frozen=True)
class Share:
    """The worst that any subpopulation of this share of the rows can fare."""

    share: float
    loss: Estimate
    error_rate: Estimate | None


@dataclass(frozen=True)
class Subgroup:
    """One subgroup's mean figures."""

    name: str
    rows: int
    loss: Estimate
    error_rate: Estimate | None


class Findings:
    def __init__(
        self,
        sample: Sample,
        outcomes: Outcomes,
        *,
        features: pl.DataFrame | None,
        protect: float,
        seed: int,
    ) -> None:
        self._sample, self._outcomes, self._features, self._seed = sample, outcomes, features, seed
        self._errors = None if outcomes.errors is None else sample.with_losses(outcomes.errors)
        self.rows, self.protect, self.loss_name = len(sample.losses), protect, outcomes.loss_name

    def worst_case(self, risk: Risk) -> Estimate:
        """The loss under any risk, with its 95% interval."""
        return estimate(self._sample, self._usable(risk))

    def worst_error_rate(self, risk: Risk) -> Estimate | None:
        """The error rate under any risk; None if there are no classes."""
        return None if self._errors is None else estimate(self._errors, self._usable(risk))

    @cached_property
    def curve(self) -> list[Share]:
        """The worst case against the protected share, from 100% down to 1%."""
        risks = [CVaR(tail=share) for share in sorted({*_SHARES, self.protect}, reverse=True)]
        return [Share(risk.tail, self.worst_case(risk), self.worst_error_rate(risk)) for risk in risks]

    @cached_property
    def subgroups(self) -> list[Subgroup]:
        """Each subgroup, the highest mean loss first."""
        if self._sample.subgroups is None:
            return []
        errors = {} if self._errors is None else self._errors.split_by_subgroup()
        table = [
            Subgroup(
                self._sample.subgroups.names[code],
                len(part.losses),
                estimate(part, Mean(), binary=self._sample.is_binary),
                estimate(errors[code], Mean()) if errors else None,
            )
            for code, part in self._sample.split_by_subgroup().items()
        ]
        return sorted(table, key=lambda subgroup: -subgroup.loss.value)

    @cached_property
    def tail(self) -> list[Segment] | None:
        """Who is among the worst ``protect`` of the rows; None without features."""
        return None if self._features is None else describe_tail(self._sample, self._features, self.protect, self._seed)

    @cached_property
    def calibration(self) -> Calibration | None:
        """AUC and calibration; None without class probabilities."""
        codes, probabilities = self._outcomes.codes, self._outcomes.probabilities
        return (
            None if codes is None or probabilities is None else calibration_of(codes, probabilities, self._sample.base)
        )

    def _usable(self, risk: Risk) -> Risk:
        if check_risk(risk)._uses_subgroups and self._sample.subgroups is None:
            raise InputError(f"{risk!r} needs subgroups, and this audit has none. Pass subgroups= to audit.")
        return risk
