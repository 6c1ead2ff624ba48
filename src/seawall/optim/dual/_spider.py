"""D-Spider-C."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from seawall._core import check_integer
from seawall.optim.dual._double_step import DoubleStep, Proposal
from seawall.optim.dual._evaluation import ANOTHER_BATCH, Batches, Evaluation, Gradients, check_repeated
from seawall.optim.dual._progress import Progress
from seawall.optim.dual._threshold import DualPoint, dual_among, dual_at
from seawall.optim.passes import in_bucket, rehearsal
from seawall.risks import Risk
from seawall.risks.online import ROW_FIELDS, History

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

# Two batches lie about 1.4 times their spread apart. The second term allows for kernels that are not deterministic.
_SPREAD_TOLERANCE, _SIZE_TOLERANCE = 0.25, 1e-3


class DoubleSpider(DoubleStep):
    """The double step with variance reduction: D-Spider-C of Zhang et al. (2025).

    Every ``period`` steps, when `needs_large_batch` is true, it takes g and v of `DoubleSGD` from a large batch. In
    between it corrects them by their change on a small batch, which it evaluates at the last parameters too::

        g[t] = g[t-1] + g(x[t], eta[t])   - g(x[t-1], eta[t-1])
        v[t] = v[t-1] + v(x[t], eta[t+1]) - v(x[t-1], eta[t])

    Both evaluations see the same dropout masks, and only the one at x[t] moves BatchNorm's statistics.

    Args:
        params: As for `DoubleSGD`, as are ``risk``, ``lr``, ``max_step``, ``threshold`` and ``process_group``.
        period: The number of steps from one large batch to the next.
        dual_lr: The threshold's step size. None departs from the paper: the threshold is exact on each large batch,
            and in between follows the change of the small batch's own.

    Examples:
        >>> x, targets = torch.zeros(1, requires_grad=True), torch.tensor([0.0, 0.0, 0.0, 2.0])
        >>> optimizer = DoubleSpider([x], Chi2(penalty=1), lr=0.1, period=10)
        >>> optimizer.needs_large_batch
        True
        >>> _ = optimizer.step(lambda: (x - targets).square())
        >>> optimizer.needs_large_batch
        False
    """

    _name = "DoubleSpider"
    _has_checked_repeats = False

    def __init__(
        self,
        params: nn.Module | ParamsT,
        risk: Risk,
        *,
        lr: float,
        period: int,
        max_step: float | None = None,
        dual_lr: float | None = None,
        threshold: float | None = None,
        process_group: "ProcessGroup | None" = None,
    ) -> None:
        self._period = check_integer("period", period, at_least=1, advice="It is the steps between large batches.")
        super().__init__(params, risk, {"lr": lr, "max_step": max_step}, dual_lr, threshold, process_group)

    @property
    def needs_large_batch(self) -> bool:
        """Whether the next step takes its estimates afresh: once a period, and after an outlier has spoilt them."""
        progress = self._progress
        is_spoilt: bool = progress.slope_peak.saw_outlier or progress.norm_peak.saw_outlier
        return is_spoilt or progress.steps % self._period == 0

    def _propose(self, batches: Batches) -> Proposal:
        if self.needs_large_batch:
            return super()._propose(batches)
        rehearsed = None
        if not self._has_checked_repeats:  # the two evaluations below are at different parameters, so cannot tell
            with rehearsal(batches.parameters):
                rehearsed = Evaluation(batches).all_rows[0]
        with rehearsal(batches.parameters), self._at_previous(batches.parameters):
            before = Evaluation(batches)
            gradients = before.gradients(self._previous_point(before).coefficients)
            old_gradients = {each: part.clone() if in_bucket(each.grad) else part for each, part in gradients.items()}
        now = Evaluation(batches)
        check_repeated(torch.equal(before.all_rows[1], now.all_rows[1]))
        if rehearsed is not None:
            _warn_unless_repeated(rehearsed, now.all_rows[0])
            self._has_checked_repeats = True
        if self._dual_lr is None:
            point, progress = self._follow(before, now)
        else:
            old_slope = dual_at(self._risk, before.dual_rows, self._progress.previous_threshold).slope
            point, progress = self._descend(now, self._progress.slope - old_slope)
        progress = progress._replace(gradient_count=progress.gradient_count + before.rows.shape[1])
        proposal = self._proposal(now, point, progress)
        return proposal._replace(gradients=self._corrected(batches.parameters, proposal.gradients, old_gradients))

    def _previous_point(self, before: Evaluation) -> DualPoint:
        if self._dual_lr is None:
            return self._among_large_batch(before, self._progress.history)
        assert self.threshold is not None
        return dual_at(self._risk, before.rows, self.threshold)

    def _track(self, evaluation: Evaluation) -> tuple[DualPoint, Progress]:
        """The exact threshold of a large batch, whose losses stand for the data until the next."""
        rows = evaluation.all_rows
        point = dual_among(self._risk, evaluation.rows, rows[:, evaluation.rows.shape[1] :])
        return point, self._progress._replace(history=History.empty(ROW_FIELDS).extended(rows, rows.shape[1]))

    def _follow(self, before: Evaluation, now: Evaluation) -> tuple[DualPoint, Progress]:
        """Shift the large batch's losses as far as the small batch's threshold has moved."""
        shift = dual_among(self._risk, now.all_rows).threshold - dual_among(self._risk, before.all_rows).threshold
        history = self._progress.history
        history = history._replace(entries=history.entries + history.entries.new_tensor([[shift], [0.0]]))
        return self._among_large_batch(now, history), self._progress._replace(history=history)

    def _among_large_batch(self, evaluation: Evaluation, large: History) -> DualPoint:
        """The small batch takes the place of as many rows, so full batches are weighed exactly."""
        return dual_among(self._risk, evaluation.rows, large.entries[:, evaluation.rows.shape[1] :])

    def _corrected(self, parameters: list[Tensor], new: Gradients, old: Gradients) -> Gradients:
        estimates = {}
        for parameter in parameters:
            estimate = self.state.get(parameter, {}).get("estimate")
            if estimate is not None:
                estimates[parameter] = estimate + (new.get(parameter, 0.0) - old.get(parameter, 0.0))
            elif parameter in new:  # it was frozen, or the large batch did not reach it
                estimates[parameter] = new[parameter]
        return estimates

    @contextmanager
    def _at_previous(self, parameters: list[Tensor]) -> Iterator[None]:
        present = {each: each.detach().clone() for each in parameters if self.state.get(each)}
        try:
            for parameter in present:
                parameter.detach().copy_(self.state[parameter]["previous"])
            yield
        finally:
            for parameter, value in present.items():
                parameter.detach().copy_(value)

    def _remember(self, directions: Gradients) -> None:
        self.state.clear()
        for parameter, estimate in directions.items():
            self.state[parameter] = self._state_of(parameter, estimate)

    def _state_of(self, parameter: Tensor, direction: Tensor) -> dict[str, Tensor]:
        # An estimate may be the .grad itself, which the user is free to zero.
        return {"estimate": direction.clone(), "previous": parameter.detach().clone()}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_period": self._period}


def _warn_unless_repeated(first: Tensor, second: Tensor) -> None:
    check_repeated(first.shape == second.shape)
    if (first - second).norm() > _SPREAD_TOLERANCE * (first - first.mean()).norm() + _SIZE_TOLERANCE * first.norm():
        warnings.warn(f"{ANOTHER_BATCH} Until then DoubleSpider's corrections are only noise.", stacklevel=7)
