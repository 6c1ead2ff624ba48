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

_IGNORED = -100


class HeadRows(NamedTuple):
    head: nn.Linear
    features: Tensor  # in float64 on the CPU, as are the others
    targets: Tensor
    subgroups: Membership | None
    is_squashed: bool  # whether the model turns the head's output into probabilities


def read_head_rows(model: nn.Module, batches: Iterable[Sequence[Any]], head: nn.Module | str | None) -> HeadRows:
    if isinstance(batches, Dataset) and not isinstance(batches, IterableDataset):
        refuse("batches", "batches of rows", type(batches).__name__, "Wrap it in a DataLoader.")
    is_squashed = False
    layers, calls = _candidates(model, head), list[tuple[nn.Linear, Tensor]]()
    features, targets, labels, used = [], [], [], set()

    def note(layer: Any, arguments: tuple[Tensor, ...]) -> None:
        calls[:] = [(layer, arguments[0].clone())]

    with ExitStack() as stack, _evaluating(model), torch.no_grad():
        for layer in layers:
            stack.enter_context(layer.register_forward_pre_hook(note))
        for batch in batches:
            if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
                refuse("Each batch", "(inputs, targets) or (inputs, targets, subgroups)", type(batch).__name__)
            calls.clear()
            returned = _run(model, batch[0], next(model.parameters()).device)
            if not calls:
                raise InputError("The model's forward pass did not call the head. Pass the layer that it ends in.")
            (layer, seen), given = calls[0], torch.as_tensor(batch[1]).cpu()
            if given.numel() != seen.shape[:-1].numel():
                raise InputError(
                    f"The head saw inputs of shape {tuple(seen.shape)} for targets of shape {tuple(given.shape)}. "
                    "Give one class or number for each row, or name the right layer as head=."
                )
            is_squashed |= _is_squashed(layer(seen), returned, may_be_any=head is not None)
            kept = (given.flatten() != _IGNORED) | given.is_floating_point()
            used.add(layer)
            features.append(seen.flatten(0, -2).cpu()[kept].double())
            targets.append(given.flatten()[kept])
            if len(batch) == 3:
                labels.append(_labels_of(batch[2], len(seen), len(kept))[kept.numpy()])
    if len(used) != 1 or len(labels) not in (0, len(targets)):
        raise InputError("batches must hold at least one batch, and all must be of one form and end in one layer.")
    if not all(bool(each.isfinite().all()) for each in (*features, *targets)):
        raise InputError("The head's inputs or the targets are not finite. Check the model and the batches.")
    return HeadRows(
        used.pop(), torch.cat(features), torch.cat(targets), _joined(labels) if labels else None, is_squashed
    )


def _candidates(model: nn.Module, head: nn.Module | str | None) -> list[nn.Linear]:
    if not isinstance(model, nn.Module):
        refuse("model", "a torch.nn.Module", type(model).__name__)
    modules = dict(model.named_modules())
    found = list(modules.values()) if head is None else [modules.get(head) if isinstance(head, str) else head]
    layers = [each for each in found if isinstance(each, nn.Linear)]
    if not layers and head is not None:
        refuse("head", "an nn.Linear of the model, or its name", head)
    if not layers:
        raise InputError("The model has no nn.Linear to refit. End it in one.")
    return layers


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def _run(model: nn.Module, inputs: Any, device: torch.device) -> Any:
    def placed(value: Any) -> Any:
        return value.to(device) if isinstance(value, Tensor) else value

    if isinstance(inputs, Mapping):
        return model(**{name: placed(value) for name, value in inputs.items()})
    return model(*map(placed, inputs if isinstance(inputs, tuple | list) else [inputs]))


def _is_squashed(own: Tensor, returned: Any, *, may_be_any: bool) -> bool:
    """Refuses a model whose output is not the head's, since the refit would then aim at something else."""
    parts = (
        returned.values()
        if isinstance(returned, Mapping)
        else returned
        if isinstance(returned, tuple | list)
        else [returned]
    )
    outputs = [each for each in parts if isinstance(each, Tensor) and (each.ndim or own.numel() == 1)]
    forms = own, own.softmax(-1), own.log_softmax(-1), own.sigmoid()
    tolerance = max(1e-4, 8 * torch.finfo(own.dtype).eps)
    for output in outputs if may_be_any else outputs[:1]:
        for form in forms if output.numel() == own.numel() else ():
            if torch.allclose(output.flatten().to(own), form.flatten(), tolerance, tolerance, equal_nan=True):
                return form is not own
    raise InputError(
        "The model's output is not that of its head, nor the head's probabilities, so a refit would spoil it. "
        "Name the right layer as head=, or pass the part of the model that ends in it."
    )


def _labels_of(subgroups: Any, rows: int, targets: int) -> np.ndarray:
    """For each target a label, or a row of memberships."""
    labels = np.asarray(subgroups.cpu() if isinstance(subgroups, Tensor) else subgroups)
    if not labels.ndim or len(labels) != rows or (labels.ndim > 1 and (labels.ndim > 2 or labels.dtype != bool)):
        rule = f"a label for each of its {rows} rows, or booleans shaped (rows, subgroups)"
        refuse("A batch's subgroups", rule, labels.shape)
    return labels.repeat(targets // rows, 0)


def _joined(parts: list[np.ndarray]) -> Membership:
    labels = np.concatenate(parts)
    membership = Subgroups(labels)._membership if labels.ndim == 2 else Membership.of(labels)
    if membership.missing >= 0:
        raise InputError("subgroups has missing labels. Give those rows a label of their own.")
    return membership
