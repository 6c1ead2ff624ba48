"""The double-step optimizers in a LightningModule. `OnlineRisk` and `DROSD` need no adapter."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from torch import Tensor

from seawall._core import InputError, refuse
from seawall.optim.dual import DoubleStep, LossFunction, read_chunks

if TYPE_CHECKING:  # the module brings its own Lightning, under either of its package names
    from lightning.pytorch import LightningModule

__all__ = ["double_step"]


def double_step(
    module: "LightningModule",
    loss_fn: LossFunction | Sequence[LossFunction],
    *,
    dual_loss_fn: LossFunction | Sequence[LossFunction] | None = None,
) -> Tensor:
    """In ``training_step``, step the module's `DoubleSGD`, `DoubleSpider` or `DoubleMomentum`.

    The arguments and the result are those of the optimizer's ``step``. Stepping it directly would leave
    ``global_step`` at 0, so that nothing is saved, and under DDP the gradients would not be averaged.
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
