"""Working out what a model's predictions are, and so which loss they have."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seawall._core import InputError, check_choice, check_number
from seawall.evaluation import Outcomes, of_labels, of_numbers, of_probabilities
from seawall.tabular.audit._classes import labels_named_by, match_classes
from seawall.tabular.notes import Log
from seawall.tabular.rows import FEW_VALUES, TASKS

_ROUNDED_SUM = 0.02
_SUSPECT_SHORTFALL = 0.02  # a model that knows nothing falls short by about 0


class Question(NamedTuple):
    """What the user said of the predictions."""

    task: str
    positive: Any
    threshold: float | None


class _Classes(NamedTuple):
    labels: list[Any]  # sorted
    codes: np.ndarray  # of the rows


def outcomes_of(target: pl.Series, predictions: pl.DataFrame, question: Question, log: Log) -> Outcomes:
    """One column holds numbers, labels or one class's probability. Several hold each class's probability."""
    task, positive, threshold = question
    check_choice("task", task, TASKS)
    if threshold is not None:
        check_number("threshold", threshold, at_least=0, at_most=1, advice="It is a probability: try 0.3.")
    first, distinct = predictions.to_series(), target.unique().sort()
    is_single, is_numeric = predictions.width == 1, target.dtype.is_numeric() and first.dtype.is_numeric()
    if task == "regression" or (task == "auto" and is_numeric and is_single and len(distinct) > 2):
        return _quantities(target, predictions, question, log)
    classes = _Classes(distinct.to_list(), target.rank("dense").to_numpy().astype(np.int64) - 1)
    if not is_single:
        return _all_probabilities(classes, predictions, question, log)
    is_pair = len(distinct) == 2 or len(match_classes(classes.labels, [0, 1])) == len(distinct)
    is_probability = first.dtype.is_numeric() and bool(first.is_between(0, 1).all())
    labels = first.unique().to_list()
    are_labels = len(match_classes(labels, classes.labels)) == len(labels)
    if is_probability and not are_labels and (is_pair or positive is not None):
        return _one_probability(classes, first, question, log)
    if task == "auto" and is_numeric and not (is_pair and are_labels):
        if is_pair:
            raise InputError(
                f"The target has two values, but {first.name!r} holds neither those nor probabilities. "
                "Turn scores into probabilities, or use --task regression."
            )
        return _quantities(target, predictions, question, log)
    return _labels(classes, first, question, log)


def _quantities(target: pl.Series, predictions: pl.DataFrame, question: Question, log: Log) -> Outcomes:
    first = predictions.to_series()
    if predictions.width > 1 or not (target.dtype.is_numeric() and first.dtype.is_numeric()):
        raise InputError("Regression needs a numeric target and one numeric prediction. Leave --task out.")
    if question.positive is not None or question.threshold is not None:
        raise InputError(
            "Each of --positive and --threshold applies only to classes. Leave it out, or use --task classification."
        )
    if question.task == "auto" and target.n_unique() <= FEW_VALUES:
        log("The target is taken as a quantity. For classes, use --task classification.")
    return of_numbers(target.cast(pl.Float64).to_numpy(), first.cast(pl.Float64).to_numpy())


def _labels(classes: _Classes, predicted: pl.Series, question: Question, log: Log) -> Outcomes:
    if question.threshold is not None:
        raise InputError(f"--threshold needs probabilities, and {predicted.name!r} holds labels. Leave it out.")
    labels = predicted.unique(maintain_order=True).to_list()
    matches = match_classes(labels, classes.labels)
    codes = predicted.replace_strict(
        labels, [matches.get(label, -1) for label in labels], return_dtype=pl.Int64
    ).to_numpy()
    if strays := [label for label in labels if label not in matches]:
        if (codes < 0).mean() > 0.5:
            raise InputError(
                f"{predicted.name!r} holds {strays[0]!r}, but the target's classes are {classes.labels[:12]}. "
                "Give labels that are spelled alike, or one column of probabilities for each class."
            )
        log(
            f"{(codes < 0).sum():,} predictions, such as {strays[0]!r}, are no class of the target and count as errors."
        )
    return _about(of_labels(classes.codes, codes), classes.labels, _positive(classes.labels, question.positive))


def _one_probability(classes: _Classes, probability: pl.Series, question: Question, log: Log) -> Outcomes:
    labels, named = classes.labels, next(iter(labels_named_by([probability.name], classes.labels) or ()), None)
    if len(labels) > 2:
        raise InputError(f"The target has {len(labels)} classes. Give one column of probabilities for each.")
    is_named = named is not None and len(labels) == 2 and named in match_classes([named], labels)
    wanted = named if question.positive is None or is_named else question.positive
    if wanted is None:
        if probability.name.lower().startswith("probability_") and len(labels) == 2:
            log(f"Warning: {probability.name!r} names neither of the target's classes, {labels}. See --positive.")
        wanted = labels[-1] if len(labels) == 2 else 1
        log(f"{probability.name!r} is taken as the probability of {wanted!r}. For the other class, use --positive.")
    position = _positive(labels, wanted) if len(labels) == 2 else match_classes([wanted], labels).get(wanted)
    codes, values = (classes.codes == position).astype(np.int64), probability.cast(pl.Float64).to_numpy()
    if np.isin(values, (0, 1)).all():
        log(f"Warning: {probability.name!r} holds only 0 and 1. If those are labels, spell them as the target does.")
    if len(labels) == 2 and values[codes == 1].mean() < values[codes == 0].mean():
        log(f"Warning: {probability.name!r} is lower where that class occurs. It may be the other's: see --positive.")
    probabilities = np.column_stack([1 - values, values])
    if is_named and question.positive is not None and _positive(labels, question.positive) != position:
        log(f"{probability.name!r} is the probability of the class that it names. The rates are for the other.")
        return _decided(codes, probabilities, [question.positive, wanted], 0, question.threshold)
    return _decided(codes, probabilities, [None, wanted], 1, question.threshold)


def _all_probabilities(classes: _Classes, predictions: pl.DataFrame, question: Question, log: Log) -> Outcomes:
    labels, named = classes.labels, labels_named_by(predictions.columns, classes.labels)
    if named is not None:
        column_of = {code: named.index(label) for label, code in match_classes(named, labels).items()}
        for label in (label for code, label in enumerate(labels) if code not in column_of):
            raise InputError(
                f"The target's class {label!r} has no column named for it, as others have. "
                f"Add or rename one, as probability_{label}, or leave out the rows of a class that the model lacks."
            )
        columns = [column_of[code] for code in range(len(labels))]
    elif predictions.width == len(labels):
        columns = list(range(len(labels)))
        log(f"The probabilities are taken as those of {labels}, in that order.")
    else:
        raise InputError(
            f"The target has {len(labels)} classes, but there are {predictions.width} columns of probabilities. "
            "Give one for each class in sorted order, or name each column probability_CLASS."
        )
    if not all(dtype.is_numeric() for dtype in predictions.dtypes):
        raise InputError("Several prediction columns must all hold probabilities, but one holds text.")
    others = sorted(set(range(predictions.width)) - set(columns))  # classes that these rows lack
    values, codes = predictions.cast(pl.Float64).to_numpy()[:, columns + others], classes.codes
    wrong = (np.abs(values.sum(1) - 1) > _ROUNDED_SUM) | (values < 0).any(1)
    if wrong.any():
        raise InputError(
            f"Probabilities must not be negative and must sum to 1, but one row has {values[wrong][0].tolist()}."
        )
    if named is None and (values - values.mean(0))[np.arange(len(codes)), codes].mean() < -_SUSPECT_SHORTFALL:
        log("Warning: The probabilities are lower where their classes occur. They may be in another order.")
    labels = labels + [named[at] for at in others if named]
    return _decided(
        codes, values / values.sum(1, keepdims=True), labels, _positive(labels, question.positive), question.threshold
    )


def _positive(labels: list[Any], wanted: Any) -> int | None:
    """The later of two classes, unless the user names one."""
    if wanted is None:
        comparable = labels if len(set(map(type, labels))) == 1 else list(map(str, labels))
        return comparable.index(max(comparable)) if len(labels) == 2 else None
    if (position := match_classes([wanted], labels).get(wanted)) is None:
        raise InputError(f"--positive must be one of the target's classes, {labels[:12]}, got {wanted!r}.")
    return position


def _decided(
    codes: np.ndarray, probabilities: np.ndarray, labels: list[Any], positive: int | None, threshold: float | None
) -> Outcomes:
    decisions = None
    if threshold is not None:
        if positive is None:
            raise InputError(f"There are {len(labels)} classes. Name the one that --threshold is for with --positive.")
        best_other = np.where(np.arange(len(labels)) == positive, -1.0, probabilities).argmax(1)
        decisions = np.where(probabilities[:, positive] >= threshold, positive, best_other)
    return _about(of_probabilities(codes, probabilities, decisions)._replace(threshold=threshold), labels, positive)


def _about(outcomes: Outcomes, labels: list[Any], positive: int | None) -> Outcomes:
    return outcomes if positive is None else outcomes._replace(positive=positive, positive_name=str(labels[positive]))
