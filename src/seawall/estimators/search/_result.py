"""A search over risks, and what it found."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from seawall._core import time_share
from seawall.estimators.kinds import kind_of
from seawall.estimators.search._candidates import Trial, default_risks, in_words, run_trials
from seawall.estimators.search._folds import Data, final_step, make_folds
from seawall.evaluation import Gain, Sample, paired_gain
from seawall.risks import CVaR, Mean, Risk, WorstSubgroup

_DEFAULT_BUDGET = 0.1


@dataclass(frozen=True)
class SearchResult:
    trials: Sequence[Trial]
    ordinary_index: int  # of the trial that minimises the mean, at its best settings
    rows: np.ndarray  # the positions in the data of the trials' losses and scores
    protected: Risk
    budget: float

    @property
    def ordinary(self) -> Trial:
        return self.trials[self.ordinary_index]

    @cached_property
    def gains(self) -> list[Gain]:
        """Each trial's over the ordinary one."""
        return [paired_gain(self.ordinary.sample, trial.sample, self.protected) for trial in self.trials]

    @cached_property
    def best_index(self) -> int:
        """The best robust trial that is within the budget and ahead by more than noise, or else the ordinary one."""
        ahead = [
            index
            for index, (trial, gain) in enumerate(zip(self.trials, self.gains, strict=True))
            if trial.params["risk"] != Mean() and self.within_budget(trial) and gain.is_real
        ]
        return min(ahead, key=lambda index: self.trials[index].protected_loss, default=self.ordinary_index)

    def within_budget(self, trial: Trial) -> bool:
        return math.isinf(self.budget) or trial.mean_loss <= self.ordinary.mean_loss * (1 + self.budget)


def search_risks(
    estimator: Any,
    data: Data,
    *,
    protect: float,
    max_mean_increase: float | None,
    cv: Any,
    risks: Sequence[Risk] | None,
    random_state: Any,
    log: Callable[[str], None] | None,
    max_rows: int | None = 50_000,
    loosen: bool = False,
    every: int = 1,
    hopeless: float = math.inf,
) -> SearchResult:
    """The arguments are those of `RobustnessSearchCV`, already checked.

    ``loosen`` lets the ordinary model be less regularised than the estimator, and ``every`` thins the automatic risks.
    None of those is tried if the ordinary model's loss is above ``hopeless``.
    """
    model, by_subgroup = final_step(estimator), data.subgroups is not None
    kind, classes = kind_of(model), np.unique(data.y) if is_classifier(model) else None
    protected = WorstSubgroup() if by_subgroup else CVaR(tail=protect)
    budget = (math.inf if by_subgroup else _DEFAULT_BUDGET) if max_mean_increase is None else max_mean_increase
    folds = make_folds(estimator, data, cv, max_rows, check_random_state(random_state))
    rows = np.concatenate([fold.held_rows for fold in folds])
    # A row that several folds hold out counts as one cluster.
    held = Sample(np.zeros(len(data.y)), data.weights, data.subgroups, data.groups).take(rows)
    held = held if data.groups is not None else replace(held, clusters=rows)

    def evaluate(params: dict[str, Any]) -> Trial:
        results = []
        for done, fold in enumerate(folds):
            with time_share(1 / (len(folds) - done)):
                results.append(fold.fit(params, classes))
        losses, scores = map(np.concatenate, zip(*results, strict=True))
        sample = held.with_losses(losses)
        mean, worst = (float(sample.worst_case(risk).value) for risk in (Mean(), protected))
        if log is not None:
            settings = "".join(f", {name}={value:g}" for name, value in params.items() if name != "risk")
            whom = "subgroup" if by_subgroup else f"{100 * protect:g}%"
            log(f"{in_words(params['risk'], worst)}{settings}: mean loss {mean:.4g}, of the worst {whom} {worst:.4g}")
        refit = kind.in_refit([fold.model for fold in folds], [len(data.y) / fold.training_rows for fold in folds])
        return Trial(params, sample, mean, worst, scores, params | refit, [copy.copy(fold.model) for fold in folds])

    def path(mean_loss: float) -> Sequence[Risk]:
        if risks is not None:
            return [risk for risk in risks if risk != Mean()]
        if mean_loss > hopeless:
            return []
        return default_risks(
            classifier=classes is not None, subgroups=by_subgroup, protect=protect, mean_loss=mean_loss
        )[::every]

    candidates = kind.candidates(model, data.y, data.weights)
    trials, ordinary = run_trials(
        evaluate,
        candidates,
        lambda settings: kind.looser(settings, candidates[-1]) if loosen else None,
        path,
        budget if risks is None else math.inf,
        is_required=risks is not None,
    )
    return SearchResult(trials, ordinary, rows, protected, budget)
