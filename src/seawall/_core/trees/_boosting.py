"""Gradient boosting against any loss, with LightGBM's trees."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from seawall._core import time_is_up
from seawall._core.trees._forest import Forest
from seawall._core.trees._lightgbm import load_lightgbm, safe_threads

# From raw scores to a loss's slopes and curvatures, all shaped (rows, outputs).
Derivatives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_FEWEST_ROUNDS = 5  # however little time there is
_MOST_FAILED_DRAWS = 30  # rounds in a row in which no random split was allowed; by then none is likely to be
_WIDE = 200  # features times outputs, from which finding splits takes most of the time
_FIXED_SETTINGS = {
    "objective": "none",
    "metric": "none",
    "feature_pre_filter": False,
    "deterministic": True,
    "force_row_wise": True,
    "verbosity": -1,
}


class EarlyStopping(NamedTuple):
    X: Any
    loss: Callable[[np.ndarray], float]  # of these rows' raw scores
    patience: int  # rounds without a new least loss


class Boosted(NamedTuple):
    forest: Forest  # with an offset of 0 and a scale of 1
    rounds: int  # that were kept
    validation_losses: list[float]  # before the first round, and after each


def is_wide(features: int, outputs: int) -> bool:
    """Whether trees are slow for their many features or classes. Each class has its own."""
    return features * outputs >= _WIDE


def boost(
    X: Any,
    derivatives: Derivatives,
    *,
    settings: Mapping[str, Any],
    rounds: int,
    outputs: int = 1,
    categorical: Sequence[int] = (),
    threads: int = 1,
    stopping: EarlyStopping | None = None,
) -> Boosted:
    """Boost from scores of 0 with LightGBM's ``settings``. With ``stopping``, keep the best round."""
    lightgbm, no_trees = load_lightgbm(), Forest(None, np.zeros(outputs), 1.0)
    params = {**settings, **_FIXED_SETTINGS, "num_class": outputs, "num_threads": safe_threads(threads)}

    def dataset(features: Any, reference: Any) -> Any:
        unused_labels = np.zeros(features.shape[0])
        return lightgbm.Dataset(
            features, unused_labels, reference, categorical_feature=list(categorical), params=params
        )

    rows = dataset(X, None).construct()
    if all(rows.feature_num_bin(column) < 2 for column in range(rows.num_feature())):
        return Boosted(no_trees, 0, [])
    booster = lightgbm.Booster(params, rows)
    grown = _grow(booster, derivatives, rounds, outputs)
    if stopping is None:
        kept, losses = max(grown, default=0), list[float]()
    else:
        booster.add_valid(dataset(stopping.X, rows), "validation")
        kept, losses = _best_round(booster, grown, stopping, outputs)
    if not kept:
        return Boosted(no_trees, 0, losses)
    trimmed = lightgbm.Booster(model_str=booster.model_to_string(num_iteration=kept))
    return Boosted(no_trees._replace(booster=trimmed), kept, losses)


def _grow(booster: Any, derivatives: Derivatives, rounds: int, outputs: int) -> Iterator[int]:
    """After each round that found a split, how many rounds the booster holds."""

    def objective(raw: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        slopes, curvatures = derivatives(raw.reshape(-1, outputs))
        return slopes.reshape(raw.shape), curvatures.reshape(raw.shape)

    # A round without a split ends an exhaustive search, but another random split may still be allowed.
    draws = _MOST_FAILED_DRAWS if booster.params.get("extra_trees") else 1
    while booster.current_iteration() < rounds:
        if booster.current_iteration() >= _FEWEST_ROUNDS and time_is_up():
            return
        if all(booster.update(fobj=objective) for _ in range(draws)):
            return
        yield booster.current_iteration()


def _best_round(booster: Any, grown: Iterator[int], stopping: EarlyStopping, outputs: int) -> tuple[int, list[float]]:
    def validation_loss() -> float:
        results = booster.eval_valid(lambda raw, _: ("loss", stopping.loss(raw.reshape(-1, outputs)), False))
        return float(results[0][2])

    losses, best = [validation_loss()], 0
    for done in grown:
        losses += [losses[-1]] * (done - len(losses))  # LightGBM keeps a first round without a split as an empty tree
        losses.append(validation_loss())
        if losses[-1] < losses[best]:
            best = done
        elif done - best >= stopping.patience:
            break
    return best, losses
