"""From a log's sums to each period's figures, and the harm that they show."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from seawall.estimators.policies import RATES, Comparisons, Families, Rates, families_of, standing_of
from seawall.evaluation import Z95
from seawall.report import Drift, Fault, Harm, Period, RequirementFigure, SubgroupFigure
from seawall.tabular.model import DriftNotes, Model
from seawall.tabular.monitor._alarms import Alarms, Evidence, alarms, loss_evidence, requirement_evidence, threshold
from seawall.tabular.monitor._ledger import Ledger
from seawall.tabular.monitor._periods import LENGTHS, Periods
from seawall.tabular.monitor._selection import has_chosen_labels
from seawall.tabular.monitor._streams import WatchedLosses
from seawall.tabular.stages import Policy

_LOSS_SUMS = ("labels", "label weight", "label squares", "loss", "capped loss")


class Findings:
    def __init__(self, model: Model, watched: WatchedLosses, ledger: Ledger, periods: Periods) -> None:
        self._model, self._watched, self._ledger, self._periods = model, watched, ledger, periods
        self._by_day: dict[Any, np.ndarray] = (
            dict.fromkeys(_LOSS_SUMS, np.zeros((len(ledger.days), len(watched.names)))) | ledger.sums
        )
        self._sums = {name: periods.sums(each) for name, each in self._by_day.items()}
        policy = model.one(Policy)
        self._requirements = [] if policy is None else policy.aim.requirements
        grouping = None if policy is None else policy.subgroups
        self._families: Families = [] if grouping is None else families_of(grouping)
        self._names = ["all rows", *([] if grouping is None else grouping.names)]
        self._comparisons = Comparisons.of(self._requirements, self._families)

    def periods(self) -> Iterator[Period]:
        sums, weights = self._sums, self._sums["label weight"]
        losses, by_day = _ratio(sums["loss"], weights), self._by_day["label weight"][:, 0]
        variances = self._periods.sums(by_day**2 * np.where(by_day > 0, self._loss_evidence[1][:, 0], 0.0))
        reaches = np.exp(np.minimum(Z95 * _ratio(np.sqrt(variances), weights[:, 0]), 10))
        coverages = _ratio(sums.get("covered", np.nan), weights[:, 0])
        for at, start in enumerate(self._periods.starts):
            drifts, stands = self._drifts(at), self._loss_alarms.stands[at]
            subgroups = map(
                SubgroupFigure,
                self._watched.names,
                sums["labels"][at].astype(int).tolist(),
                map(_known, losses[at]),
                map(_known, self._watched.limits),
                stands.tolist(),
            )
            requirements = list(self._requirement_figures(at))
            yield Period(
                start=start,
                rows=int(sums["rows"][at]),
                labelled=int(sums["labels"][at, 0]),
                random_labels=not self._has_chosen_labels[at],
                loss=_known(losses[at, 0]),
                low=_known(losses[at, 0] / reaches[at]),
                high=_known(losses[at, 0] * reaches[at]),
                forecast=_known(_ratio(sums["forecast"], sums["weight"])[at]),
                coverage=_known(coverages[at]),
                shifted=any(each.shifted for each in drifts),
                columns=drifts,
                broken=self._faults(at),
                subgroups=list(subgroups)[1:],
                requirements=requirements,
                alarm=bool(stands.any()) or any(each.alarm for each in requirements),
            )

    def harms(self) -> Iterator[Harm]:
        """Those whose alarms stand, each with its figure since it seems to have begun. All rows come first."""
        streams = np.flatnonzero(self._loss_alarms.stands[-1])
        for stream in sorted(streams, key=lambda each: (each > 0, self._loss_alarms.since[each])):
            since = self._loss_alarms.since[stream]
            loss, weight = (float(self._sums[name][since:, stream].sum()) for name in ("loss", "label weight"))
            limit = float(self._watched.limits[stream])
            yield Harm(None, self._watched.names[stream], self._periods.starts[since], loss / weight, limit)
        for position, requirement in enumerate(self._requirements):
            is_failing = self._requirement_alarms.stands[-1] & (self._comparisons.requirement == position)
            if is_failing.any():
                since = int(self._requirement_alarms.since[is_failing].min())
                sums = {name: each[since:].sum(0) for name, each in self._sums.items()}
                standing = standing_of(requirement, self._families, self._names, _rates_of(sums))
                yield Harm(
                    str(requirement),
                    standing.where,
                    self._periods.starts[since],
                    standing.value or 0.0,
                    requirement.value,
                )

    @cached_property
    def _has_chosen_labels(self) -> np.ndarray:
        return has_chosen_labels(self._by_day, self._periods)

    @cached_property
    def _loss_evidence(self) -> tuple[Evidence, np.ndarray]:
        """Chosen labels show only a floor on the loss of all rows: what it is if the unlabelled ones lose nothing."""
        weights, squares, capped = (self._by_day[name] for name in ("label weight", "label squares", "capped loss"))
        rows, losses = np.nan_to_num(_ratio(weights**2, squares)), _ratio(capped, weights)
        is_chosen = self._periods.by_day(self._has_chosen_labels)
        losses[is_chosen, 0] *= _ratio(weights[:, 0], self._by_day["weight"])[is_chosen]
        losses[is_chosen, 1:] = np.nan
        evidence, variances = loss_evidence(self._watched, losses, rows, self._periods.spacing)
        return evidence._replace(recovery=evidence.recovery * ~is_chosen[:, None]), variances

    @cached_property
    def _loss_alarms(self) -> Alarms:
        subgroups = len(self._watched.names) - 1
        return self._alarms(self._loss_evidence[0], [1, *[subgroups] * subgroups])

    @cached_property
    def _requirement_alarms(self) -> Alarms:
        if not len(self._comparisons):
            return Alarms(np.zeros((len(self._periods.starts), 0), bool), np.zeros(0, int))
        is_random = ~self._periods.by_day(self._has_chosen_labels)[:, None, None, None]
        by_day = {name: each * is_random if name[0] == "labelled" else each for name, each in self._by_day.items()}
        evidence = requirement_evidence(self._comparisons, _rates_of(by_day), self._periods.spacing)
        return self._alarms(evidence, [len(self._comparisons)] * len(self._comparisons))

    def _alarms(self, by_day: Evidence, sharers: list[int]) -> Alarms:
        """All rows, the subgroups and the requirements get equal parts of the false alarms, to share evenly."""
        parts = 1 + (len(self._watched.names) > 1) + bool(len(self._comparisons))
        thresholds = [threshold(1 / parts / each, LENGTHS[self._periods.every]) for each in sharers]
        return alarms(Evidence(*map(self._periods.sums, by_day)), np.array(thresholds))

    def _requirement_figures(self, at: int) -> Iterator[RequirementFigure]:
        for position, requirement in enumerate(self._requirements):
            rates = _rates_of({name: each[at] for name, each in self._sums.items()})
            standing = standing_of(requirement, self._families, self._names, rates)
            stands = self._requirement_alarms.stands[at, self._comparisons.requirement == position]
            yield RequirementFigure(str(requirement), standing.value, standing.where, bool(stands.any()))

    def _drifts(self, at: int) -> list[Drift]:
        histograms, drifts = self._ledger.histograms, []
        for name, histogram in histograms.items() if self._sums["predicted"][at] else ():
            counts = self._sums["bins", name][at]
            drifts.append(Drift(name, histogram.distance(counts), histogram.has_drifted(counts, len(histograms))))
        return sorted(drifts, key=lambda each: -each.distance)

    def _faults(self, at: int) -> list[Fault]:
        marks: dict[Any, float] = {name[1]: float(each[at]) for name, each in self._sums.items() if name[0] == "mark"}
        rows = int(self._sums["predicted"][at])
        faults = DriftNotes(self._model).add_sums(rows, marks).faults() if rows else []
        faults += [
            (name, "unusable cells") for name, each in self._ledger.unusable.items() if self._periods.sums(each)[at]
        ]
        return [Fault(*each) for each in faults]


def _rates_of(sums: dict[Any, np.ndarray]) -> Rates:
    """The selection rate needs no label, so it is of all rows."""
    everyone = Rates.of(sums["all", "flagged"], sums["all", "totals"])
    labelled = Rates.of(*(sums.get(("labelled", name), 0 * sums["all", name]) for name in ("flagged", "totals")))
    needs_labels = np.array([[name != "selection_rate"] for name in RATES])
    return Rates(*(np.where(needs_labels, *pair) for pair in zip(labelled, everyone, strict=True)))


def _ratio(numerators: np.ndarray | float, denominators: np.ndarray) -> np.ndarray:
    return np.asarray(numerators / np.where(denominators > 0, denominators, np.nan))


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
