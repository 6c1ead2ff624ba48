"""The losses of a whole evaluation. A risk is not a mean over batches, so they are kept to the end."""

from collections.abc import Callable, Hashable

import torch
from accelerate import Accelerator
from torch import Tensor

from seawall.integrations.hugging_face._losses import Losses
from seawall.integrations.hugging_face._subgroups import SubgroupColumn
from seawall.risks import Mean, Risk


class HeldOut:
    """Every rank's losses, without the rows that were repeated to fill the last batch."""

    def __init__(self, accelerator: Accelerator) -> None:
        self._accelerator = accelerator
        self._parts: list[list[Tensor]] = []

    def add(self, losses: Losses, subgroups: Tensor | None, hits: Tensor | None) -> None:
        labels = torch.zeros_like(losses.weights) if subgroups is None else subgroups[:, None].expand_as(losses.weights)
        parts = [losses.values, losses.weights, labels.contiguous()]
        if hits is not None:
            parts.append(hits)
        gathered = self._accelerator.gather_for_metrics(self._accelerator.pad_across_processes(parts, dim=1))
        self._parts.append([each[gathered[1] > 0].cpu() for each in gathered])

    @property
    def is_fully_masked(self) -> bool:
        """Whether there were labels, and none of them counts."""
        return bool(self._parts) and not any(len(values) for values, *_ in self._parts)

    def metrics(self, risk: Risk, column: SubgroupColumn | None) -> dict[str, float]:
        """Nothing if there were no labels, and nothing of a subgroup that had none."""
        if not self._parts or self.is_fully_masked:
            return {}
        values, weights, labels, *hits = map(torch.cat, zip(*self._parts, strict=True))
        values = values.double()
        metrics = {
            "loss": float(Mean()(values, sample_weight=weights)),
            "risk": float(risk(values, sample_weight=weights, subgroups=labels if risk._uses_subgroups else None)),
        }
        if column is None:
            return metrics
        masks = {column.names[number]: weights * (labels == number) for number in labels.unique().tolist()}
        metrics |= _by_subgroup("loss", values, masks, worst=torch.max)
        if hits:
            metrics |= _by_subgroup("accuracy", hits[0], masks, worst=torch.min)
        return metrics


def _by_subgroup(
    metric: str, values: Tensor, masks: dict[Hashable, Tensor], worst: Callable[[Tensor], Tensor]
) -> dict[str, float]:
    means = torch.stack([Mean()(values, sample_weight=mask) for mask in masks.values()])
    each = {f"{name}_{metric}": float(mean) for name, mean in zip(masks, means, strict=True)}
    return {f"worst_subgroup_{metric}": float(worst(means))} | each
