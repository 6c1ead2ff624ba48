"""The candidates of a fit: each trial of the search, and what can be made of the ordinary one without a refit."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from seawall.estimators.base import stratified_folds
from seawall.estimators.kinds import ModelKind
from seawall.estimators.layers import Inputs, Layer
from seawall.estimators.layers.fitting import (
    MAX_BLIND_PARTS,
    Fitter,
    Scored,
    aware_thresholds,
    blind_parts,
    blind_thresholds,
    loss_layer,
)
from seawall.estimators.scores import log_probabilities_of, raw_scores_of
from seawall.estimators.search import Trial, is_balancing
from seawall.evaluation import Sample, is_guessing, softened
from seawall.risks import Mean, Risk, WorstSubgroup
from seawall.subgroups import Grouping, strata_of
from seawall.tables import Encoder, clipped
from seawall.tabular.rows import Rows
from seawall.tabular.selection._plan import Plan, bounds_of
from seawall.tabular.selection._search import fold_scores, random_folds
from seawall.tabular.selection._split import FOLDS
from seawall.tabular.selection._training import Training

_LAYER_PENALTY = 0.05  # of the ordinary model's mean loss
_MOST_LAYER_PARAMETERS = 2500
_LEAST_LOG = -700.0
_SHARES = np.linspace(0, 1, 11)
_NEGLIGIBLE_COST = 0.002  # of the mean loss


class Option(NamedTuple):
    """Its figures are on rows that neither its model nor its layer was fitted to."""

    plan: Plan
    scores: np.ndarray  # raw
    method: str  # as in the JSON
    label: str
    risk: Risk
    losses: Sample
    errors: Sample | None
    is_flat: bool = False
    is_one_class: bool = False
    is_guessing: bool = False

    @property
    def mean_loss(self) -> float:
        return float(self.losses.base @ self.losses.losses)


def trial_option(kind: ModelKind, trial: Trial, rows: Rows, train: Rows) -> Option:
    """``rows`` are those of the trial's scores."""
    risk, scores = trial.params["risk"], trial.scores.astype(np.float64)
    label = "balanced subgroups" if is_balancing(risk, trial.protected_loss) else repr(risk)
    # The folds of a sample, of the past alone or without some class would weaken the average.
    is_whole = len(rows) == len(train) and train.times is None
    plan = Plan(kind, trial.refit, trial.models if kind.is_averaged and is_whole else ())
    scores = scores if rows.classes is None else raw_scores_of(np.maximum(scores, _LEAST_LOG))
    return _measured(
        Option(plan, scores, "ordinary" if risk == Mean() else "reweighting", label, risk, trial.sample, None), rows
    )


def blended_option(trees: Option, linear: Option, rows: Rows, encoder: Encoder, seed: int) -> Option | None:
    """With as large a share of a linear model on clipped numbers as costs next to nothing. It travels better."""
    cut = replace(rows, features=clipped(rows.features, bounds_of(rows.features)))
    smooth = fold_scores(linear.plan.kind, linear.plan.params, cut, encoder, random_folds(rows, seed))
    if rows.times is not None or np.isnan(smooth).any():  # random folds would flatter it beside those of the past
        smooth = linear.scores
    blends = [_rescored(trees, share * smooth + (1 - share) * trees.scores, rows) for share in _SHARES]
    least = min(blend.mean_loss for blend in blends)
    at = max(at for at, blend in enumerate(blends) if not blend.mean_loss > least * (1 + _NEGLIGIBLE_COST))
    share, line = float(_SHARES[at]), linear.plan._replace(clips=True)
    if (
        share == 0
        or blends[at].mean_loss > linear.mean_loss
        or (share == 1 and blends[at].mean_loss > 0.99 * linear.mean_loss)
    ):
        return None
    if share == 1:
        return blends[at]._replace(plan=line, label="Mean(), on clipped numbers")
    first, second, rest = (line, trees.plan, 1 - share) if share > 0.5 else (trees.plan, line, share)
    label = f"Mean(), averaged with {rest:.0%} {second.kind.name}"
    return blends[at]._replace(plan=first._replace(partner=second, partner_share=rest), label=label)


def softer_option(ordinary: Option, rows: Rows, protected: Risk, budget: float) -> Option | None:
    if rows.classes is None:
        return None
    log_p = log_probabilities_of(ordinary.scores)
    found = softened(ordinary.losses, rows.y, log_p, protected, ordinary.mean_loss * (1 + budget))
    return found and ordinary._replace(
        method="softening", label=f"softer probabilities (logits x {found[0]:.2f})", losses=found[1]
    )


class Layers:
    """The layers that can go on the ordinary model, from its out-of-fold scores for ``rows``."""

    def __init__(self, ordinary: Option, rows: Rows, training: Training) -> None:
        self._ordinary, self._rows, self._prepared = ordinary, rows, training.prepared
        scores, weights = ordinary.scores, ordinary.losses.base * len(rows)
        inputs = Inputs(rows.features.to_dict(), cache(lambda: training.encoder.for_linear(rows.features)))
        assert rows.subgroups is not None
        self._scored = Scored(scores, rows.y, weights, rows.subgroups, inputs)
        self._fitters: dict[str, tuple[str, Risk, Fitter] | None] = {}

    def fit(self, method: str) -> Layer:
        """On all the rows."""
        fitter = self._fitter(method)
        assert fitter is not None
        return fitter[2](self._scored.weights)

    def option(self, method: str, seed: int) -> Option | None:
        """Cross-fitted."""
        if (fitter := self._fitter(method)) is None:
            return None
        (label, risk, fit), rows, scored = fitter, self._rows, self._scored
        scores, strata = np.empty_like(scored.scores), strata_of(len(rows), rows.subgroups)
        for train, held in stratified_folds(strata, FOLDS, np.random.default_rng(seed), rows.groups):
            if not len(train):
                return None
            weights = scored.weights * np.isin(np.arange(len(rows)), train)
            scores[held] = fit(weights).apply(scored.scores, scored.inputs)[held]
        return _rescored(self._ordinary._replace(method=method, label=label, risk=risk), scores, rows)

    def _fitter(self, method: str) -> tuple[str, Risk, Fitter] | None:
        if method not in self._fitters:
            self._fitters[method] = self._thresholds() if method == "thresholds" else self._loss_layer()
        return self._fitters[method]

    def _thresholds(self) -> tuple[str, Risk, Fitter] | None:
        roles, grouping, classes = self._prepared.roles, self._prepared.grouping, self._rows.classes
        assert grouping is not None
        if classes is None:
            return None
        if set(roles.attributes) <= set(self._prepared.features):
            return (
                "thresholds by subgroup",
                WorstSubgroup(),
                aware_thresholds(self._scored, grouping, roles.target, classes),
            )
        if len(blind_parts(self._scored.members, self._rows.y)) > MAX_BLIND_PARTS:
            return None
        return "blind thresholds", WorstSubgroup(), blind_thresholds(self._scored)

    def _loss_layer(self) -> tuple[str, Risk, Fitter] | None:
        features, has_classes = self._rows.features, self._rows.classes is not None
        if self._rows.objective is not None and self._rows.objective.name != "squared":
            return None
        families = [
            own
            for family in self._prepared.roles.families
            if (own := [name for name in family if name in features.columns])
        ]
        grouping = Grouping.fit(features.to_dict(), families) if families else None
        outputs, loss = self._scored.scores.shape[1], self._ordinary.mean_loss
        if not loss > 0 or outputs * (outputs + 2 * (len(grouping.names) if grouping else 0)) > _MOST_LAYER_PARAMETERS:
            return None
        scale, penalty = 1.0 if has_classes else math.sqrt(loss), float(f"{_LAYER_PENALTY * loss:.1g}")
        fit = loss_layer(
            self._scored, grouping, WorstSubgroup(penalty=penalty / scale**2), has_classes=has_classes, scale=scale
        )
        return "a linear layer by subgroup", WorstSubgroup(penalty=penalty), fit


def _rescored(option: Option, scores: np.ndarray, rows: Rows) -> Option:
    losses = option.losses.with_losses(rows.outcomes(rows.outputs(scores)).losses)
    return _measured(option._replace(scores=scores, losses=losses), rows)


def _measured(option: Option, rows: Rows) -> Option:
    outputs = rows.outputs(option.scores)
    option = option._replace(is_flat=is_flat(outputs, rows))
    if rows.classes is None:
        return option
    decisions = outputs.argmax(1)
    errors = option.losses.with_losses(1.0 * (decisions != rows.y))
    return option._replace(
        errors=errors, is_guessing=is_guessing(errors, len(rows.classes)), is_one_class=not np.ptp(decisions)
    )


def is_flat(outputs: np.ndarray, rows: Rows) -> bool:
    """Whether probabilities or predictions hardly vary. Those of different folds differ a little even then."""
    return bool(
        outputs.std(0).max() <= 0.005 * (rows.y.std() if rows.classes is None else np.sqrt(outputs.mean(0).min()))
    )
