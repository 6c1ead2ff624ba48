"""From the header and arrays of an older format to those of the newest. Each model keeps its numbers."""

import itertools
from typing import Any

import numpy as np

from seawall._core.trees import Arrays

Header = dict[str, Any]


def array_name(name: str, key: str) -> str:
    """In the file, for the stage under ``key``. The first predictor's are bare, as in format 1."""
    return name if key == "estimator" else f"{name}.{key}"


def migrated(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """Raises whatever a malformed header leads to."""
    if header["format"] < 2:
        header = header | {"stages": ["habits", "encoder", "estimator"]}
    if header["format"] < 3:
        header, arrays = _from_format_2(header), _with_rebalancing_steps(header["stages"], arrays)
    return header, arrays


def _from_format_2(header: Header) -> Header:
    """Thresholds were folded into the probabilities, and the ordinary model's predictors came after them."""
    keys, summary = header["stages"], header["summary"]
    predictors, frequencies = _keys_of("estimator", keys), _keys_of("frequencies", keys)
    ordinary = [key for key in frequencies if header[key] is not None]  # null stood for the model's own predictors
    stages = [key for key in keys if key not in frequencies]
    after_predictors = stages.index(predictors[-1]) + 1
    stages[after_predictors:after_predictors] = ordinary
    # Format 1, which has no profile, did not record its subgroups either.
    families = summary.get("subgroups") if "profile" in keys else [[header["target"]]]
    is_split_by_class = any(header["target"] in family for family in families or ())
    return header | {
        **_with_whole_shares(header, predictors),
        **_with_whole_shares(header, ordinary),
        "stages": stages,
        "probabilities": "own",
        "has_frequencies": bool(frequencies),
        "balances_classes": header["classes"] is not None and "WorstSubgroup" in summary["risk"] and is_split_by_class,
    }


def _with_whole_shares(header: Header, keys: list[str]) -> Header:
    """The shares were divided by their sum at each prediction."""
    shares = {key: header[key].get("share", 1.0) for key in keys}
    if not all(0 < share <= 1 for share in shares.values()):
        raise ValueError("a predictor's share is out of range")
    return {key: header[key] | {"share": share / sum(shares.values())} for key, share in shares.items()}


def _with_rebalancing_steps(keys: list[str], arrays: Arrays) -> Arrays:
    """Each adaptation held the whole rebalancing, and only the last counted. Now they add up."""
    names = [array_name("rebalancing", key) for key in _keys_of("correction", keys)]
    with np.errstate(all="ignore"):  # numbers that are not finite are refused later
        return arrays | {name: arrays[name] - arrays[earlier] for earlier, name in itertools.pairwise(names)}


def _keys_of(stage: str, keys: list[str]) -> list[str]:
    return [key for key in keys if key.partition(".")[0] == stage]
