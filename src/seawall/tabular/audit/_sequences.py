"""Losses or logits for each position of a batch of sequences, as one row for each position that counts."""

from typing import Any, NamedTuple, Self

import numpy as np

from seawall._core import InputError, is_frame
from seawall._core.scores import IGNORED_TARGET, as_array
from seawall.subgroups import Subgroups, as_labels


class Positions(NamedTuple):
    counts: np.ndarray  # booleans shaped (batch, time), or (positions,) if they came flattened

    @classmethod
    def of(cls, losses: Any, targets: Any, sample_weight: Any, *, are_class_numbers: bool) -> Self | None:
        """None if there is neither a time axis nor padding. A weight of 0 or a target of -100 leaves a position out."""
        if losses is None and not are_class_numbers:
            return None
        values = as_array("targets", targets) if losses is None else as_array("losses", losses)
        every = cls(np.ones(values.shape, bool))
        counts = values != IGNORED_TARGET if losses is None else every.counts
        has_time = values.ndim == 2 and values.shape[1] > 1
        if not has_time and (values.ndim != 1 or counts.all()):
            return None
        if sample_weight is not None:
            counts = counts & (every.flatten("sample_weight", sample_weight) != 0).reshape(values.shape)
        if not counts.any():
            raise InputError("Every position is masked, so there is nothing to audit. Give 1 where a position counts.")
        return cls(counts)

    @property
    def sequences(self) -> np.ndarray:
        """Each row's."""
        return np.nonzero(self.counts)[0]

    def flatten(self, name: str, values: Any) -> Any:
        """From a value, or a row of values, for each position or for each sequence."""
        if values is None:
            return None
        if is_frame(values) or isinstance(values, Subgroups):
            self._check_sequences(name, len(values))
            return values.iloc[self.sequences] if hasattr(values, "iloc") else values[self.sequences]
        array = as_labels(values) if isinstance(values, list | tuple) else as_array(name, values)
        if array.shape[: self.counts.ndim] == self.counts.shape and (name != "features" or array.ndim != 2):
            return array[self.counts]
        if array.ndim == 0 or (array.ndim > 1 and name != "features"):
            raise InputError(
                f"{name} must be shaped {self.counts.shape}, or hold one value for each sequence, got {array.shape}."
                " Any classes go on the last axis."
            )
        self._check_sequences(name, len(array))
        return array[self.sequences]

    def _check_sequences(self, name: str, count: int) -> None:
        if count != len(self.counts):
            raise InputError(f"{name} must have one entry for each of the {len(self.counts)} sequences, got {count}.")
