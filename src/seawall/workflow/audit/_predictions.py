"""Working out what a model's predictions are, and so which loss they have."""

import numpy as np
import polars as pl

from seawall._core import InputError, check_choice
from seawall.evaluation import Outcomes, of_labels, of_numbers, of_probabilities
from seawall.tables import match_labels
from seawall.workflow.rows import FEW_VALUES, TASKS, Log

_ROUNDED_SUM = 0.02
_SUSPECT_SHORTFALL = 0.02  # a model that knows nothing falls short by about 0


def outcomes_of(target: pl.Series, predictions: pl.DataFrame, *, task: str, positive: object, log: Log) -> Outcomes:
    """One column holds numbers, labels or one class's probability. Several hold each class's probability."""
    check_choice("task", task, TASKS)
    classes, first = target.unique().sort(), predictions.to_series()
    if first.dtype == pl.String:
        first = _as_classes(first, classes)
    numeric = target.dtype.is_numeric() and first.dtype.is_numeric()
    probability = first.dtype.is_numeric() and bool(first.is_between(0, 1).all())
    labelled = bool(_spelled(first.unique()).is_in(_spelled(classes).implode()).all())
    two_classes = len(classes) == 2 or bool(_spelled(classes).is_in(["0", "1"]).all())
    if (
        predictions.width == 1
        and task != "regression"
        and probability
        and not labelled
        and (two_classes or positive is not None)
    ):
        return _one_probability(target, first, positive, log)
    if positive is not None:
        raise InputError("--positive applies only to one column of probabilities between 0 and 1. Leave it out.")
    if task == "regression" or (
        task == "auto" and numeric and predictions.width == 1 and not (two_classes and labelled)
    ):
        if not numeric or predictions.width > 1:
            raise InputError("Regression needs a numeric target and one numeric prediction. Leave --task out.")
        if task == "auto" and two_classes:
            raise InputError(
                f"The target has two values, but {first.name!r} holds neither those nor probabilities. "
                "Turn scores into probabilities, or use --task regression."
            )
        if task == "auto" and len(classes) <= FEW_VALUES:
            log("The target is taken as a quantity. For classes, use --task classification.")
        return of_numbers(target.cast(pl.Float64).to_numpy(), first.cast(pl.Float64).to_numpy())
    if predictions.width > 1:
        return _all_probabilities(target, predictions, log)
    known = _spelled(first).is_in(_spelled(classes).implode())
    if (known.mean() or 0) < 0.5:  # type: ignore[operator]
        raise InputError(
            f"{first.name!r} holds {first.filter(~known)[0]!r}, but the target's classes are {classes.to_list()[:12]}. "
            "Give labels that are spelled alike, or one column of probabilities for each class."
        )
    if not labelled:
        log(
            f"{(~known).sum():,} predictions, such as {first.filter(~known)[0]!r}, "
            "are no class of the target and count as errors."
        )
    return of_labels(_spelled(target).to_numpy(), _spelled(first).to_numpy())


def _spelled(labels: pl.Series) -> pl.Series:
    """Labels as text in which case and a number's type make no difference."""
    text = labels.cast(pl.String).str.to_lowercase()
    return text.str.strip_suffix(".0") if labels.dtype.is_float() else text.replace({"true": "1", "false": "0"})


def _as_classes(labels: pl.Series, classes: pl.Series) -> pl.Series:
    """Text in the target's spelling, which need not be the one that the model was trained on."""
    matches = match_labels(labels.unique().to_list(), classes.cast(pl.String).to_list())
    return labels.replace(matches) if matches else labels


def _classes_named_by(columns: list[str], classes: pl.Series) -> list[int | None]:
    """Each column's position among the classes, if it is called probability_CLASS as by `seawall predict`."""
    prefixes, _, labels = zip(*(column.partition("_") for column in columns), strict=True)
    position = {label: code for code, label in enumerate(classes.cast(pl.String))}
    return [
        position.get(label) if prefix.lower() == "probability" else None
        for prefix, label in zip(prefixes, _as_classes(pl.Series(labels), classes), strict=True)
    ]


def _one_probability(target: pl.Series, probability: pl.Series, positive: object, log: Log) -> Outcomes:
    classes, spelled = target.unique().sort(), _spelled(target)
    if len(classes) > 2:
        raise InputError(f"The target has {len(classes)} classes. Give one column of probabilities for each.")
    (named,) = _classes_named_by([probability.name], classes)
    if positive is not None:
        wanted = _spelled(_as_classes(pl.Series([str(positive)]), classes))[0]
        if len(classes) == 2 and wanted not in _spelled(classes):
            raise InputError(f"--positive must be one of the target's classes, {classes.to_list()}, got {positive!r}.")
    elif named is not None:
        wanted = _spelled(classes)[named]
    else:
        wanted = _spelled(classes)[-1] if len(classes) == 2 else "1"
        shown = classes[-1] if len(classes) == 2 else 1
        log(f"{probability.name!r} is taken as the probability of {shown!r}. For the other class, use --positive.")
    codes, values = (spelled == wanted).cast(pl.Int64).to_numpy(), probability.cast(pl.Float64).to_numpy()
    if np.isin(values, (0, 1)).all():
        log(f"Warning: {probability.name!r} holds only 0 and 1. If those are labels, spell them as the target does.")
    if len(classes) == 2 and values[codes == 1].mean() < values[codes == 0].mean():
        log(f"Warning: {probability.name!r} is lower where that class occurs. It may be the other's: see --positive.")
    return of_probabilities(codes, np.column_stack([1 - values, values]))


def _all_probabilities(target: pl.Series, predictions: pl.DataFrame, log: Log) -> Outcomes:
    classes = target.unique().sort()
    named = _classes_named_by(predictions.columns, classes)
    unnamed = [label for code, label in enumerate(classes) if code not in named]
    if not unnamed:
        columns = [named.index(code) for code in range(len(classes))]
    elif len(unnamed) < len(classes):
        raise InputError(
            f"The target's class {unnamed[0]!r} has no column named probability_{unnamed[0]}, as others have. "
            "Add or rename one, or leave out the rows of a class that the model does not know."
        )
    elif predictions.width == len(classes):
        columns = list(range(len(classes)))
        log(f"The probabilities are taken as those of {classes.to_list()}, in that order.")
    else:
        raise InputError(
            f"The target has {len(classes)} classes, but there are {predictions.width} columns of probabilities. "
            "Give one for each class in sorted order, or name each column probability_CLASS."
        )
    if not all(dtype.is_numeric() for dtype in predictions.dtypes):
        raise InputError("Several prediction columns must all hold probabilities, but one holds text.")
    values = predictions.cast(pl.Float64).to_numpy()
    wrong = (np.abs(values.sum(1) - 1) > _ROUNDED_SUM) | (values < 0).any(1)
    if wrong.any():
        raise InputError(
            f"Probabilities must not be negative and must sum to 1, but one row has {values[wrong][0].tolist()}."
        )
    codes = np.take(columns, target.rank("dense").to_numpy() - 1)
    if unnamed and (values - values.mean(0))[np.arange(len(codes)), codes].mean() < -_SUSPECT_SHORTFALL:
        log("Warning: The probabilities are lower where their classes occur. They may be in another order.")
    return of_probabilities(codes, values / values.sum(1, keepdims=True))
