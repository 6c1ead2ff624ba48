"""A model that takes tables."""

import os
import warnings
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from seawall._core import InputError, errors_for_caller, write_atomically
from seawall.storage import StoredModel, from_file, to_bytes
from seawall.workflow.folder import REPORT_NAME, is_beside_another_report
from seawall.workflow.predict._outputs import labels_of, predicted, prediction_column


class TableModel:
    """A fitted model with its encoders. `fit_table` and `load` return one.

    scikit-learn takes it for a fitted estimator, as in ``permutation_importance`` and ``FrozenEstimator``.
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
    def predict(self, table: Any, **reading: Any) -> np.ndarray:
        """One prediction for each row of a file or frame. Columns are matched by name.

        ``reading`` overrides the reader's guesses, as in `fit_table`.
        """
        return prediction_column(self._stored, self._outputs(self._stored, table, reading)).to_numpy(writable=True)

    @errors_for_caller()
    def predict_proba(self, table: Any, *, calibrated: bool = False, **reading: Any) -> np.ndarray:
        """Each row's class probabilities. A robust model's are tilted, and ``calibrated`` gives the frequencies."""
        if self.classes is None:
            raise InputError("This is a regression model, which has no class probabilities. Use predict.")
        return self._outputs(self._stored.calibrated() if calibrated else self._stored, table, reading)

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

    def _outputs(self, stored: StoredModel, source: Any, reading: dict[str, Any]) -> np.ndarray:
        return np.concatenate([each for *_, each in predicted(stored, source, (), reading, lambda _: None)])

    def __repr__(self) -> str:
        return f"<TableModel: {self.summary['model']} for {self._stored.target!r}, under {self.summary['risk']}>"


def load(path: str | os.PathLike[str]) -> TableModel:
    """Open a model file. No code in it is run, and a damaged one is refused."""
    model = TableModel(from_file(Path(path)))
    if is_beside_another_report(Path(path)):
        warnings.warn(
            f"The {REPORT_NAME} beside {path} is of another model. Fit again for one that matches.", stacklevel=2
        )
    return model
