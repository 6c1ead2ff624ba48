"""A model that takes tables."""

import os
import warnings
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import polars as pl

from seawall._core import InputError, errors_for_caller, write_atomically
from seawall.storage import Coverage, StoredModel, from_file, to_bytes
from seawall.tables import ReadOptions
from seawall.tabular.folder import REPORT_NAME, is_beside_another_report, stamp_of
from seawall.tabular.notes import Log, Notes
from seawall.tabular.predict._outputs import labels_of, predicted
from seawall.tabular.predict._row import PlainRows


class TableModel:
    """A fitted model with its encoders. `fit_table` and `load` return one.

    scikit-learn takes it for a fitted estimator, as in ``permutation_importance`` and ``FrozenEstimator``.

    Examples:
        >>> table = {"x": list(range(100)), "y": [2 * x + x % 3 for x in range(100)]}
        >>> model = fit_table(table, target="y", model="linear", risk="mean")
        >>> model.predict({"x": 50}).round()
        array([101.])
    """

    def __init__(self, stored: StoredModel) -> None:
        self._stored = stored

    @property
    def summary(self) -> dict[str, Any]:
        """The held-out figures, as `seawall fit --json` prints them."""
        return self._stored.summary

    @property
    def classes(self) -> list[Any] | None:
        """The labels, in the order of `predict_proba`'s columns; None for regression."""
        return labels_of(self._stored)

    @errors_for_caller()
    def predict(self, table: Any, *, log: Log | None = None, **reading: Any) -> np.ndarray:
        """One prediction for each row of a file or frame. Columns are matched by name.

        ``log`` is called with each note on the table, such as of numbers far outside their training range. ``reading``
        overrides the reader's guesses, as in `fit_table`.
        """
        outputs = self._outputs(self._stored, table, reading, log)
        return outputs[:, 0] if self._stored.classes is None else np.asarray(self._labels[outputs.argmax(1)])

    @errors_for_caller()
    def predict_proba(
        self, table: Any, *, calibrated: bool = False, log: Log | None = None, **reading: Any
    ) -> np.ndarray:
        """Each row's class probabilities. A robust model's are tilted, and ``calibrated`` gives the frequencies."""
        if self.classes is None:
            raise InputError("This is a regression model, which has no class probabilities. Use predict.")
        return self._outputs(self._stored.calibrated() if calibrated else self._stored, table, reading, log)

    @errors_for_caller()
    def predict_interval(
        self, table: Any, *, level: float = 0.9, risk: Any = None, log: Log | None = None, **reading: Any
    ) -> np.ndarray:
        """Each row's low and high end, which hold its value with a probability of ``level``.

        That assumes no shift, unless ``risk`` allows for one, as ``Chi2(radius=0.1)`` does. Under ``WorstSubgroup()``
        it holds in each of the subgroups that the model was fitted with.
        """
        if self.classes is not None:
            raise InputError("This is a classifier, which has sets of classes and no intervals. Use predict_set.")
        return self._covered(table, level, risk, reading, log)

    @errors_for_caller()
    def predict_set(
        self, table: Any, *, level: float = 0.9, risk: Any = None, log: Log | None = None, **reading: Any
    ) -> np.ndarray:
        """Whether each class is possible for each row, as in `predict_interval`. The likeliest always is."""
        if self.classes is None:
            raise InputError("This is a regression model, which has no classes. Use predict_interval.")
        return self._covered(table, level, risk, reading, log)

    @errors_for_caller()
    def adapt(self, labelled: Any, *, reference: Any = None, log: Log | None = None, **reading: Any) -> "TableModel":
        """A new model, corrected by a few labelled rows and with intervals from them. This one is unchanged.

        Args:
            labelled: A file or frame with the target. Draw its rows at random from the new data: 200 is a good number.
            reference: The training table, if it is at hand.

        Returns:
            The model, whose ``report`` says by leave-one-out whether it helped.
        """
        from seawall.tabular.adapt import adapt_model  # it needs torch

        return FittedModel(*adapt_model(self._stored, labelled, reference, ReadOptions.of(**reading), Notes(log)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, or for a quantity R^2."""
        from sklearn.metrics import accuracy_score, r2_score

        return float(
            (r2_score if self.classes is None else accuracy_score)(y, self.predict(X), sample_weight=sample_weight)
        )

    def fit(self, X: Any, y: Any = None, **options: Any) -> NoReturn:
        """Refused: scikit-learn only needs the method to exist."""
        raise InputError("A TableModel is fitted already. Wrap it in sklearn.frozen.FrozenEstimator, or use fit_table.")

    @property
    def classes_(self) -> np.ndarray:
        if self.classes is None:
            raise AttributeError("A regression model has no classes_.")
        return np.array(self.classes, dtype=object if isinstance(self.classes[0], str) else None)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(list(self._stored.encoder.features), dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self._stored.encoder.features)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        inputs, targets = InputTags(allow_nan=True, string=True, categorical=True), TargetTags(required=True)
        if self.classes is None:
            return Tags("regressor", targets, regressor_tags=RegressorTags(), input_tags=inputs)
        return Tags("classifier", targets, classifier_tags=ClassifierTags(), input_tags=inputs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. A failure leaves an earlier file whole."""
        write_atomically({Path(path): to_bytes(self._stored)})

    @cached_property
    def _labels(self) -> np.ndarray:
        return pl.Series(self.classes).to_numpy()

    @cached_property
    def _plain_rows(self) -> PlainRows:
        return PlainRows(self._stored)

    def _outputs(self, stored: StoredModel, source: Any, reading: dict[str, Any], log: Log | None) -> np.ndarray:
        is_one_row = isinstance(source, dict) and not reading and log is None
        row = self._plain_rows.typed(source) if is_one_row else None
        if row is not None and np.isfinite(outputs := stored.outputs(row)).all():
            return outputs
        return np.concatenate([each for *_, each in predicted(stored, source, (), reading, Notes(log))])

    def _covered(self, source: Any, level: float, risk: Any, reading: dict[str, Any], log: Log | None) -> np.ndarray:
        coverage, batches = (
            Coverage(self._stored, level, risk),
            predicted(self._stored, source, (), reading, Notes(log)),
        )
        return np.concatenate([coverage.of(features, outputs) for features, _, outputs in batches])

    def __repr__(self) -> str:
        return f"<TableModel: {self.summary['model']} for {self._stored.target!r}, under {self.summary['risk']}>"


class FittedModel(TableModel):
    """A `TableModel` fresh from `fit_table` or `adapt`, which also has the evidence as ``report``."""

    def __init__(self, stored: StoredModel, report: Any) -> None:
        super().__init__(stored)
        self._content = to_bytes(stored)
        self.report = replace(report, _stamp=stamp_of(self._content))

    def _write(self, model: Path, report: Path) -> None:
        from seawall.report import page_of

        write_atomically({model: self._content, report: page_of(self.report)})


def load(path: str | os.PathLike[str]) -> TableModel:
    """Open a model file. No code in it is run, and a damaged one is refused.

    Examples:
        >>> table = {"x": list(range(100)), "y": [2 * x + x % 3 for x in range(100)]}
        >>> model = fit_table(table, target="y", model="linear", risk="mean")
        >>> model.save("model.seawall")
        >>> load("model.seawall")
        <TableModel: linear for 'y', under Mean()>
    """
    model = TableModel(from_file(Path(path)))
    if is_beside_another_report(Path(path)):
        warnings.warn(
            f"The {REPORT_NAME} beside {path} is of another model. Fit again for one that matches.", stacklevel=2
        )
    return model
