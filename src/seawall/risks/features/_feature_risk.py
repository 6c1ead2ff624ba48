"""The base of the risks that need the features."""

from typing import NoReturn

from seawall._core import InputError
from seawall.risks import Risk


class FeatureRisk(Risk):
    _needs_features = True
    _otherwise = ""  # what to use where there are only losses

    def _ambiguity(self) -> NoReturn:
        raise InputError(
            f"{self!r} needs the features, and cannot weigh bare losses. Give it to DROLinearClassifier or "
            f"DROLinearRegressor, with a table that fits in memory. {self._otherwise}"
        )
