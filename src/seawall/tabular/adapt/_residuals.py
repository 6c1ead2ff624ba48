"""Labelled rows, and the loss that a change to their scores gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.special import softmax

from seawall.losses import Loss, cross_entropy, regression_loss
from seawall.tabular.rows import Rows

_CAUTION = 4.0  # tempers the shares, since leave-one-out losses are noisy


@dataclass(frozen=True)
class Residuals:
    rows: Rows
    scores: np.ndarray  # raw, of the ordinary model

    @cached_property
    def _loss(self) -> Loss:
        y, objective = torch.tensor(self.rows.y), self.rows.objective
        return cross_entropy(y, len(self.rows.classes or ())) if objective is None else regression_loss(objective, y)

    def take(self, rows: np.ndarray) -> "Residuals":
        return Residuals(self.rows.take(rows), self.scores[rows])

    def losses(self, change: np.ndarray | float) -> np.ndarray:
        return self.rows.outcomes(self.rows.outputs(self.scores + change)).losses

    def derivatives(self, change: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Slopes, and curvatures under which all outputs can step at once. A quantity's have a mean curvature of 1."""
        slopes, curvature = self._loss.derivatives(torch.tensor((self.scores + change).T), damping=1.0)
        outputs = len(slopes)
        bends = torch.stack([curvature.entry(output, output) for output in range(outputs)]) * (2 if outputs > 1 else 1)
        unit = 1.0 if self.rows.objective is None else float(bends.mean())
        return slopes.numpy().T / unit, bends.numpy().T / unit

    def shares(self, changes: Sequence[np.ndarray]) -> np.ndarray:
        """For averaging changes, by the likelihood of their left-out values. A quantity's noise is of unknown size."""
        totals = np.array([self.losses(change).sum() for change in changes])
        evidence = totals if self.rows.objective is None else len(self.rows) / 2 * np.log(totals + 1e-300)
        return np.asarray(softmax(-np.nan_to_num(evidence, nan=1e300) / _CAUTION))
