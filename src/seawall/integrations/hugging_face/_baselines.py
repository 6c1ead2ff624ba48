"""A dataset's column of a reference model's losses, on its way into batches."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.integrations.hugging_face._losses import Losses, labels_of
from seawall.integrations.hugging_face._subgroups import Collator, collate_without


@dataclass(frozen=True)
class BaselineColumn:
    """A row holds its mean loss, or one loss for each of its labels."""

    key: str

    def collate(self, collator: Collator, rows: list[Any]) -> Any:
        batch, cells = collate_without(self.key, collator, rows)
        if cells is not None:
            batch[self.key] = self._padded([torch.as_tensor(cell, dtype=torch.float32) for cell in cells], rows, batch)
        return batch

    def _padded(self, cells: list[Tensor], rows: list[Any], batch: Mapping[str, Any]) -> Tensor:
        labels, mask = labels_of(batch), batch.get("attention_mask")
        if len(cells) == len(labels) and not any(cell.ndim for cell in cells):
            return torch.stack(cells)
        wanted = [torch.as_tensor(row.get("labels", row.get("input_ids", ()))).shape for row in rows]
        if labels.ndim != 2 or len(cells) != len(labels) or [cell.shape for cell in cells] != wanted:
            raise InputError(
                f"Each row's {self.key!r} must be one loss, or one for each of its labels, and the collator must keep "
                "the rows apart. Give the first label of a causal model any number, since nothing predicts it."
            )
        padded = torch.zeros(labels.shape)
        for index, cell in enumerate(cells):
            is_left_padded = mask is not None and mask.shape == labels.shape and not mask[index, 0]
            start = max(labels.shape[1] - len(cell), 0) if is_left_padded else 0
            padded[index, start : start + len(cell)] = cell[: labels.shape[1]]
        return padded

    def beside(self, losses: Losses, inputs: Mapping[str, Any], *, shifts: bool, per_row: bool) -> Tensor:
        """The baseline of the losses of single targets, or of their rows' means."""
        if self.key not in inputs:
            raise InputError(f"The dataset has no column {self.key!r}. Add it, or correct baseline_column.")
        baseline: Tensor = inputs[self.key]
        if baseline.ndim == 1:
            return baseline
        baseline = (baseline.roll(-1, 1) if shifts else baseline).masked_fill(losses.weights == 0, 0.0)
        return losses._replace(values=baseline).by_row().values if per_row else baseline
