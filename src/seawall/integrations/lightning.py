"""For a LightningModule: logs of subgroups, and the double-step optimizers."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import torch
from torch import Tensor

from seawall._core import InputError, refuse
from seawall._core.ranks import Ranks
from seawall.integrations._metrics import subgroup_metrics
from seawall.optim.dual import DoubleStep, LossFunction, read_chunks
from seawall.risks.online import OnlineRisk

if TYPE_CHECKING:  # the module brings its own Lightning, under either of its package names
    from lightning.pytorch import LightningModule

__all__ = ["SubgroupAccuracy", "double_step", "log_subgroups"]


def log_subgroups(module: "LightningModule", criterion: OnlineRisk, names: Sequence[Hashable] | None = None) -> None:
    """In ``training_step``, log ``subgroup_weight/NAME`` and ``subgroup_loss/NAME``.

    Args:
        module: The LightningModule to log through.
        criterion: An `OnlineRisk` with ``n_subgroups``.
        names: One for each subgroup, in the order of their numbers. By default, the numbers.

    Examples:
        >>> from unittest.mock import Mock
        >>> criterion, module = OnlineRisk(Mean(), n_subgroups=2), Mock()  # in place of the LightningModule
        >>> _ = criterion(torch.tensor([1.0, 3.0]), subgroups=[0, 1])
        >>> log_subgroups(module, criterion, ["day", "night"])
        >>> module.log_dict.call_args.args[0]["subgroup_loss/night"]
        3.0
    """
    count = len(criterion.subgroup_weights)
    if names is not None and not len(set(names)) == len(names) == count:
        refuse("names", f"{count} different names, one for each subgroup", names)
    module.log_dict(subgroup_metrics(criterion, range(count) if names is None else names))


class SubgroupAccuracy:
    """Each subgroup's accuracy over a whole validation, on all ranks, and the worst of them to stop on.

    Args:
        names: One for each subgroup, in the order of their numbers.

    Examples:
        >>> from unittest.mock import Mock
        >>> accuracy = SubgroupAccuracy(["day", "night"])
        >>> accuracy.update(torch.tensor([True, True, False]), torch.tensor([0, 1, 1]))
        >>> module = Mock()  # in place of the LightningModule
        >>> accuracy.log(module)
        >>> module.log_dict.call_args.args[0]["val_worst_subgroup_accuracy"]
        0.5
    """

    def __init__(self, names: Sequence[Hashable]) -> None:
        self._names, self._counts = list(names), torch.zeros(2, len(names), dtype=torch.long, device="cpu")

    def update(self, correct: Tensor, subgroups: Tensor) -> None:
        """In ``validation_step``, note whether each row was predicted rightly."""
        labels, count = subgroups.cpu().long(), len(self._names)
        if correct.dtype != torch.bool or correct.shape != labels.shape:
            refuse("correct", f"booleans shaped like subgroups, {tuple(labels.shape)}", correct)
        if not torch.equal(labels.clamp(0, count - 1), subgroups.cpu()):
            refuse("subgroups", f"whole numbers from 0 to {count - 1}", subgroups)
        self._counts = self._counts + torch.stack(
            [each.bincount(minlength=count) for each in (labels[correct.cpu()], labels.flatten())]
        )

    def log(self, module: "LightningModule", prefix: str = "val") -> None:
        """In ``on_validation_epoch_end``, log ``val_worst_subgroup_accuracy`` and ``val_NAME_accuracy``, and reset."""
        if getattr(module, "_current_fx_name", None) in ("validation_step", "test_step"):
            raise InputError("A mean of the batches' worst accuracies is too low. Call log in on_validation_epoch_end.")
        _check_monitors(module, [f"{prefix}_{name}_accuracy" for name in (*self._names, "worst_subgroup")])
        right, rows = Ranks.of().add_up([self._counts])[0].tolist()
        self._counts = torch.zeros_like(self._counts)
        found = {name: hits / count for name, hits, count in zip(self._names, right, rows, strict=True) if count}
        if found:
            found["worst_subgroup"] = min(found.values())
            module.log_dict({f"{prefix}_{name}_accuracy": value for name, value in found.items()}, sync_dist=True)


def _check_monitors(module: "LightningModule", accuracies: list[str]) -> None:
    """Checkpoints and early stopping look for the least value by default."""
    callbacks = getattr(getattr(module, "_trainer", None), "callbacks", None)
    for callback in callbacks if isinstance(callbacks, list) else []:
        if getattr(callback, "monitor", None) in accuracies and getattr(callback, "mode", None) == "min":
            raise InputError(
                f"{type(callback).__name__} takes a lower {callback.monitor} to be better, so it would choose the "
                'worst model. Give it mode="max".'
            )


def double_step(
    module: "LightningModule",
    loss_fn: LossFunction | Sequence[LossFunction],
    *,
    dual_loss_fn: LossFunction | Sequence[LossFunction] | None = None,
) -> Tensor:
    """In ``training_step``, step the module's `DoubleSGD`, `DoubleSpider` or `DoubleMomentum`.

    Stepping it directly would leave ``global_step`` at 0, so that nothing is saved, and under DDP the gradients would
    not be averaged.

    Args:
        module: A LightningModule with manual optimization.
        loss_fn: Returns the batch's per-sample losses, or ``(losses, sample_weight)``. A list is one batch in chunks.
        dual_loss_fn: Likewise for a separate batch, on which the threshold steps.

    Returns:
        The batch's dual value, as from the optimizer's ``step``.

    Examples:
        >>> import lightning
        >>> class Centre(lightning.LightningModule):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.x, self.automatic_optimization = nn.Parameter(torch.zeros(1)), False
        ...
        ...     def training_step(self, batch):
        ...         double_step(self, lambda: (self.x - batch).square())
        ...
        ...     def configure_optimizers(self):
        ...         return DoubleSGD(self.parameters(), CVaR(tail=0.5), lr=0.1)
        >>> trainer = lightning.Trainer(max_epochs=1, accelerator="cpu", barebones=True)
        >>> trainer.fit(Centre(), torch.utils.data.DataLoader(torch.rand(8), batch_size=4))
        >>> trainer.global_step
        2
    """
    if module.automatic_optimization:
        raise InputError("The optimizer calls backward itself. Set self.automatic_optimization = False in __init__.")
    if getattr(module.trainer.precision_plugin, "scaler", None) is not None:
        raise InputError('A double step cannot scale its losses. Use precision="bf16-mixed", or use OnlineRisk.')
    optimizer = _double_step_optimizer(module)
    chunks = [partial(_announcing_backward, module, chunk) for chunk in read_chunks("loss_fn", loss_fn)]

    # Lightning counts only the steps that it takes, and passes only torch's kind of closure.
    def with_our_arguments(stepping: DoubleStep, *_: object) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (stepping, chunks), {"dual_loss_fn": dual_loss_fn}

    with optimizer.optimizer.register_step_pre_hook(with_our_arguments):
        return cast(Tensor, optimizer.step())


def _double_step_optimizer(module: "LightningModule") -> Any:
    """Lightning's wrapper of it."""
    configured: Any = module.optimizers()
    wrappers = configured if isinstance(configured, list) else [configured]
    found = [wrapper for wrapper in wrappers if isinstance(wrapper.optimizer, DoubleStep)]
    if len(found) != 1:
        names = [type(wrapper.optimizer).__name__ for wrapper in wrappers]
        rule = "one DoubleSGD, DoubleSpider or DoubleMomentum, beside any others"
        refuse("The module's optimizers", rule, names, "Step other kinds through self.optimizers().")
    return found[0]


def _announcing_backward(module: "LightningModule", chunk: LossFunction) -> Tensor | tuple[Tensor, Any]:
    """Do what ``manual_backward`` does before a backward pass, without which DDP averages nothing."""
    result = chunk()
    losses = result[0] if isinstance(result, tuple) and result else result
    if isinstance(losses, Tensor) and losses.requires_grad:
        module.trainer.strategy.pre_backward(losses)
    return result
