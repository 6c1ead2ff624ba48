"""What a network's last layer sees of some batches."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset, IterableDataset

from seawall._core import InputError, refuse
from seawall.subgroups import Membership, Subgroups

_IGNORED = -100  # among classes, as in torch's cross-entropy


class HeadRows(NamedTuple):
    head: nn.Linear
    features: Tensor  # in float64 on the CPU, as are the targets
    targets: Tensor
    subgroups: Membership | None
    gives_probabilities: bool  # whether the model turns the head's output into them


class _Batch(NamedTuple):
    """With one row for each target."""

    head: nn.Linear
    features: Tensor
    targets: Tensor
    labels: np.ndarray | None
    gives_probabilities: bool


def read_head_rows(model: nn.Module, batches: Iterable[Sequence[Any]], head: nn.Module | str | None) -> HeadRows:
    """Run the model on the batches, and gather the head's inputs with their targets and subgroups."""
    if isinstance(batches, Dataset) and not isinstance(batches, IterableDataset):
        refuse("batches", "batches of rows", type(batches).__name__, "Wrap it in a DataLoader.")
    layers = _candidates(model, head)
    with _evaluating(model), torch.no_grad():
        parts = [_read_batch(model, layers, batch, is_head_named=head is not None) for batch in batches]
    if len({(part.head, part.labels is None) for part in parts}) != 1:
        raise InputError("batches must hold at least one batch, and all must be of one form and end in one layer.")
    return _joined(parts)


def _read_batch(model: nn.Module, layers: list[nn.Linear], batch: Any, *, is_head_named: bool) -> _Batch:
    if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
        refuse("Each batch", "(inputs, targets) or (inputs, targets, subgroups)", type(batch).__name__)
    head, features, returned = _forward(model, layers, batch[0])
    targets = batch[1].cpu().double() if isinstance(batch[1], Tensor) else torch.from_numpy(np.array(batch[1], float))
    if targets.numel() != features.shape[:-1].numel():
        raise InputError(
            f"The head saw inputs of shape {tuple(features.shape)} for targets of shape {tuple(targets.shape)}. "
            "Give one class or number for each row, or name the right layer as head=."
        )
    gives_probabilities = _gives_probabilities(head(features), returned, may_be_any=is_head_named)
    labels = _labels_of(batch[2], len(features), targets.numel()) if len(batch) == 3 else None
    return _Batch(head, features.flatten(0, -2).cpu(), targets.flatten(), labels, gives_probabilities)


def _joined(parts: list[_Batch]) -> HeadRows:
    head, targets = parts[0].head, torch.cat([part.targets for part in parts])
    kept = targets != _IGNORED
    if head.out_features == 1 and not set(targets[kept].unique().tolist()) <= {0, 1}:
        kept.fill_(True)  # a quantity may well be -100
    features, targets = torch.cat([part.features for part in parts])[kept].double(), targets[kept]
    if not (features.isfinite().all() and targets.isfinite().all()):
        raise InputError("The head's inputs or the targets are not finite. Check the model and the batches.")
    labels = [part.labels for part in parts if part.labels is not None]
    subgroups = _membership_of(np.concatenate(labels)[kept.numpy()]) if labels else None
    return HeadRows(head, features, targets, subgroups, any(part.gives_probabilities for part in parts))


def _candidates(model: nn.Module, head: nn.Module | str | None) -> list[nn.Linear]:
    """The layers that may be the head."""
    if not isinstance(model, nn.Module):
        refuse("model", "a torch.nn.Module", type(model).__name__)
    if head is None:
        layers = [module for module in model.modules() if isinstance(module, nn.Linear)]
        if not layers:
            raise InputError("The model has no nn.Linear to refit. End it in one.")
        return layers
    layer = dict(model.named_modules()).get(head) if isinstance(head, str) else head
    if not isinstance(layer, nn.Linear):
        refuse("head", "an nn.Linear of the model, or its name", head)
    return [layer]


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def _forward(model: nn.Module, layers: list[nn.Linear], inputs: Any) -> tuple[nn.Linear, Tensor, Any]:
    """The last of the layers that the model calls, that layer's input, and what the model returns."""
    last_call: list[tuple[nn.Linear, Tensor]] = []
    device = next(model.parameters()).device

    def record(layer: Any, arguments: tuple[Tensor, ...]) -> None:
        last_call[:] = [(layer, arguments[0].clone())]

    def placed(value: Any) -> Any:
        return value.to(device) if isinstance(value, Tensor) else value

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(record))
        if isinstance(inputs, Mapping):
            returned = model(**{name: placed(value) for name, value in inputs.items()})
        else:
            returned = model(*map(placed, _as_list(inputs)))
    if not last_call:
        raise InputError("The model's forward pass did not call the head. Pass the layer that it ends in.")
    return *last_call[0], returned


def _as_list(values: Any) -> list[Any]:
    if isinstance(values, Mapping):
        return list(values.values())
    return list(values) if isinstance(values, tuple | list) else [values]


def _gives_probabilities(own: Tensor, returned: Any, *, may_be_any: bool) -> bool:
    """``own`` is the head's output. A model that returns something else is refused: the refit would miss its aim."""
    outputs = [each for each in _as_list(returned) if isinstance(each, Tensor) and (each.ndim or own.numel() == 1)]
    tolerance = max(1e-4, 8 * torch.finfo(own.dtype).eps)
    for output in outputs if may_be_any else outputs[:1]:
        if output.numel() != own.numel():
            continue
        for form in (own, own.softmax(-1), own.log_softmax(-1), own.sigmoid()):
            if torch.allclose(output.flatten().to(own), form.flatten(), tolerance, tolerance, equal_nan=True):
                return form is not own
    raise InputError(
        "The model's output is not that of its head, nor the head's probabilities, so a refit would spoil it. "
        "Name the right layer as head=, or pass the part of the model that ends in it."
    )


def _labels_of(subgroups: Any, rows: int, targets: int) -> np.ndarray:
    """For each target a label, or a row of memberships."""
    labels = np.asarray(subgroups.cpu() if isinstance(subgroups, Tensor) else subgroups)
    is_labels_or_memberships = labels.ndim == 1 or (labels.ndim == 2 and labels.dtype == bool)
    if not is_labels_or_memberships or len(labels) != rows:
        rule = f"a label for each of its {rows} rows, or booleans shaped (rows, subgroups)"
        refuse("A batch's subgroups", rule, labels.shape)
    return labels.repeat(targets // rows, 0)


def _membership_of(labels: np.ndarray) -> Membership:
    membership = Subgroups(labels)._membership if labels.ndim == 2 else Membership.of(labels)
    if membership.missing >= 0:
        raise InputError("subgroups has missing labels. Give those rows a label of their own.")
    return membership
