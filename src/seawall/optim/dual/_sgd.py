"""D-GD, D-GD-C and D-SGD-C."""

from typing import TYPE_CHECKING

from torch import nn
from torch.optim.optimizer import ParamsT

from seawall.optim.dual._double_step import DoubleStep
from seawall.risks import Risk

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup


class DoubleSGD(DoubleStep):
    """Gradient descent on a risk's dual, first in its threshold and then in the parameters (Zhang et al., 2025).

    With g and v the batch's gradients in the threshold eta and the parameters x::

        eta' = eta - dual_lr * g(x, eta)
        x'   = x - min(lr, max_step / |v|) * v(x, eta')

    On full batches this is the paper's D-GD, or with ``max_step`` D-GD-C. On mini-batches, with ``max_step`` and a
    ``dual_loss_fn``, it is D-SGD-C.

    Args:
        params: A model, parameters, or groups that may set ``lr`` and ``max_step``. |v| is the norm over all of them.
        risk: CVaR, a divergence with a penalty, or a `Chi2` or `CressieRead` ball.
        lr: A scheduler that changes it scales ``max_step`` too.
        max_step: The greatest length of a step.
        dual_lr: The threshold's step size. None departs from the paper: the threshold is solved for on the recent
            losses, as in `OnlineRisk`, and needs no tuning.
        threshold: Where eta starts; by default at its best value for the first batch. An automatic threshold
            leaves its start at the first step.
        process_group: The ranks of a DistributedDataParallel model; by default all, if ``torch.distributed`` is
            running. They must step together.

    Examples:
        >>> import torch, seawall as sw
        >>> x, targets = torch.zeros(1, requires_grad=True), torch.tensor([0.0, 0.0, 0.0, 4.0])
        >>> optimizer = DoubleSGD([x], sw.CVaR(tail=0.25), lr=0.1)
        >>> optimizer.step(lambda: (x - targets).square()).item()
        16.0
    """

    _name = "DoubleSGD"

    def __init__(
        self,
        params: nn.Module | ParamsT,
        risk: Risk,
        *,
        lr: float,
        max_step: float | None = None,
        dual_lr: float | None = None,
        threshold: float | None = None,
        process_group: "ProcessGroup | None" = None,
    ) -> None:
        super().__init__(params, risk, {"lr": lr, "max_step": max_step}, dual_lr, threshold, process_group)
