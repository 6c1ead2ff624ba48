"""The Trainer, with a risk in place of the mean loss."""

import warnings
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from transformers import Trainer
from transformers.trainer_utils import default_compute_objective

from seawall._core import DataWarning, InputError, SkippedStepWarning
from seawall.integrations import subgroup_metrics
from seawall.integrations.hugging_face._baselines import BaselineColumn
from seawall.integrations.hugging_face._held_out import HeldOut
from seawall.integrations.hugging_face._limits import (
    check_optimizer,
    check_private_names,
    check_trainer,
    needs_micro_batches,
)
from seawall.integrations.hugging_face._losses import (
    Losses,
    LossFunction,
    count,
    hits_of,
    labels_of,
    losses_of,
    shifted,
    shifts_labels,
)
from seawall.integrations.hugging_face._subgroups import Collator, SubgroupColumn
from seawall.optim.dual import DoubleStep
from seawall.optim.steepest import DROSD
from seawall.risks import Mean, Risk, check_risk
from seawall.risks.online import OnlineRisk

Inputs = dict[str, Any]

_CRITERION_FILE = "online_risk.pt"
_NO_TARGETS = "Every label that the model could predict is -100. Check the collator's masking, and any truncation."


class RiskTrainer(Trainer):
    """A `transformers.Trainer` that minimises a risk of the per-token losses, and can drive seawall's optimizers.

    Other arguments are the Trainer's.

    Args:
        risk: Followed by an `OnlineRisk`, whose state goes into checkpoints. None is the mean, or the risk that a
            double-step optimizer was built with.
        subgroup_column: The datasets' column that names each row's subgroup, such as its domain. `WorstSubgroup`
            needs it. With any risk, the logs and evaluation then report on each subgroup.
        subgroup_names: All the values of that column, in a fixed order.
        per_row: Take the risk over the rows' mean losses, which protects hard texts and not hard tokens. A row
            weighs as much as its tokens.
        baseline_column: The training data's column of a reference model's losses: one for each row, or for each of
            its labels. The risk is then that of the excess over them.
        window: That of `OnlineRisk`, as are ``step_size`` and ``subgroup_sizes``.
        loss_fn: ``loss_fn(outputs, targets)`` returns losses shaped like ``targets``, which are the labels, shifted
            if the model's own loss shifts them. By default they are the cross-entropies.

    Examples:
        >>> from transformers import GPT2Config, GPT2LMHeadModel, TrainingArguments
        >>> model = GPT2LMHeadModel(GPT2Config(n_embd=4, n_layer=1, n_head=1))
        >>> texts = [{"input_ids": [1, 2, 3], "labels": [1, 2, 3]}]
        >>> arguments = TrainingArguments("run", use_cpu=True, disable_tqdm=True)
        >>> RiskTrainer(model, arguments, train_dataset=texts, risk=CVaR(), per_row=True).train().global_step
        {...}
        3
    """

    loss_is_scaled_for_ga = True

    def __init__(
        self,
        *arguments: Any,
        risk: Risk | None = None,
        subgroup_column: str | None = None,
        subgroup_names: Iterable[Hashable] | None = None,
        per_row: bool = False,
        baseline_column: str | None = None,
        window: int | None = None,
        step_size: float | None = None,
        subgroup_sizes: Any = None,
        loss_fn: LossFunction | None = None,
        **keywords: Any,
    ) -> None:
        check_private_names()
        self._risk = Mean() if risk is None else check_risk(risk)
        self._column = SubgroupColumn.read(subgroup_column, subgroup_names)
        if self._risk._uses_subgroups and self._column is None:
            raise InputError(f"{risk!r} needs subgroups: pass subgroup_column= and subgroup_names=.")
        self._baseline = None if baseline_column is None else BaselineColumn(baseline_column)
        self._own_columns = [each for each in (self._column, self._baseline) if each is not None]
        self._risk_given = any(each is not None for each in (risk, window, baseline_column))
        self._per_row, self._loss_fn = per_row, loss_fn
        self._options = {"window": window, "step_size": step_size, "subgroup_sizes": subgroup_sizes}
        self._criterion = self._new_criterion()
        self._micro_batches: list[Inputs] = []
        self._held_out: HeldOut | None = None
        self._shifts: bool | None = None
        self._added_metrics: set[str] = set()
        super().__init__(*arguments, **keywords)
        check_trainer(self)
        self._prefer_lower_risk()

    def _prefer_lower_risk(self) -> None:
        """The Trainer takes every metric whose name does not end in "loss" to be better when greater."""
        datasets = self.eval_dataset if isinstance(self.eval_dataset, dict) else ()
        risks = ["risk", *(f"{name}_risk" for name in datasets)]
        if (self.args.metric_for_best_model or "").removeprefix("eval_") in risks:
            self.args.greater_is_better = False

    def _new_criterion(self) -> OnlineRisk:
        return OnlineRisk(self._risk, n_subgroups=len(self._column.names) if self._column else None, **self._options)

    @property
    def averaged_subgroup_weights(self) -> dict[Hashable, float]:
        """Each subgroup's share of the weight over the whole run: the mixture to train a larger model on."""
        if self._column is None:
            raise InputError("This trainer has no subgroups. Pass subgroup_column= and subgroup_names=.")
        return dict(zip(self._column.names, self._criterion.averaged_subgroup_weights.tolist(), strict=True))

    def log(self, logs: dict[str, float], *arguments: Any, **keywords: Any) -> None:
        """Adds each subgroup's weight and recent loss to the logs of training."""
        if self._column is not None and "loss" in logs:
            logs.update(subgroup_metrics(self._criterion, self._column.names))
        super().log(logs, *arguments, **keywords)

    @property
    def _bare_optimizer(self) -> Optimizer:
        """Accelerate's wrapper forwards neither ``observe`` nor a double step's arguments."""
        optimizer: Any = self.optimizer
        while isinstance(getattr(optimizer, "optimizer", None), Optimizer):
            optimizer = optimizer.optimizer
        return optimizer  # type: ignore[no-any-return]

    def _set_signature_columns_if_needed(self) -> None:
        super()._set_signature_columns_if_needed()
        columns: Any = self._signature_columns
        columns += [each.key for each in self._own_columns if each.key not in columns]

    def _get_dataloader(self, *arguments: Any, **keywords: Any) -> Any:
        collator: Collator = self.data_collator
        for column in self._own_columns:
            self.data_collator = partial(column.collate, self.data_collator)
        try:
            return super()._get_dataloader(*arguments, **keywords)
        finally:
            self.data_collator = collator  # it is saved with the model if it holds a tokenizer

    def _inner_training_loop(self, *arguments: Any, **keywords: Any) -> Any:
        self._criterion = self._new_criterion()  # each trial of a search, or retry at a smaller batch, starts anew
        self._shifts = None
        self._prefer_lower_risk()
        return super()._inner_training_loop(*arguments, **keywords)

    def create_optimizer(self, *arguments: Any, **keywords: Any) -> Optimizer:
        created = super().create_optimizer(*arguments, **keywords)
        check_optimizer(self, self._bare_optimizer)
        if isinstance(self._bare_optimizer, DoubleStep) and self._risk_given:
            raise InputError(
                "A double-step optimizer brings its own risk. Leave out risk=, window= and baseline_column=."
            )
        return created

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device
    ) -> tuple[list[Inputs], Tensor]:
        """One step's micro-batches, and their count of targets on all ranks."""
        self._micro_batches = list(islice(epoch_iterator, num_batches))
        own = sum((count(self._targets(each)).to(device) for each in self._micro_batches), torch.tensor(0))
        total = self.accelerator.reduce(own.to(device), "sum")
        if self._micro_batches and not total:
            warnings.warn(
                f"A step learns nothing, and logs a loss of 0. {_NO_TARGETS}", SkippedStepWarning, stacklevel=2
            )
        return self._micro_batches, total

    def _targets(self, inputs: Inputs) -> Tensor:
        """The labels, each at the position of the output that predicts it."""
        labels = labels_of(inputs)
        if "shift_labels" in inputs:
            return labels
        if self._shifts is None:
            with self.compute_loss_context_manager():
                self._shifts = shifts_labels(self.model, self._prepare_inputs(self._for_the_model(inputs)))
        return shifted(labels) if self._shifts else labels

    def training_step(self, model: nn.Module, inputs: Inputs, num_items_in_batch: Any = None) -> Tensor:
        """One micro-batch's backward pass. A double-step optimizer gets them all at the last."""
        optimizer: Any = self._bare_optimizer
        if len(self._micro_batches) == 1 and needs_micro_batches(self, optimizer):
            with torch.no_grad():  # an epoch's last micro-batch is alone, and has no spread to measure
                return self._chunk(model, inputs).mean()
        loss: Tensor
        if not isinstance(optimizer, DoubleStep):
            loss = super().training_step(model, inputs, num_items_in_batch)
            if isinstance(optimizer, DROSD):
                optimizer.observe()
            return loss
        loss = torch.zeros((), device=self.args.device)
        if self.accelerator.sync_gradients and num_items_in_batch:
            model.train()
            loss = optimizer.step([partial(self._chunk, model, each) for each in self._micro_batches])
        self.accelerator.sync_gradients = False  # which makes Accelerate pass over the Trainer's own step
        return loss

    def _chunk(self, model: nn.Module, inputs: Inputs) -> Losses:
        with self.compute_loss_context_manager():
            return self._grouped(self._evaluate_batch(model, self._prepare_inputs(inputs))[0])

    def _grouped(self, losses: Losses) -> Losses:
        return losses.by_row() if self._per_row else losses

    def _evaluate_batch(self, model: nn.Module, inputs: Inputs) -> tuple[Losses, Tensor | None, Any]:
        """The losses, their rows' subgroups and the model's outputs. ``inputs`` stays as it is, to be used again."""
        targets = self._targets(inputs)
        subgroups = None if self._column is None else self._column.numbers(inputs, len(targets))
        outputs = model(**self._for_the_model(inputs))
        losses = losses_of(outputs, targets, self._loss_fn, half_precision=self.accelerator.mixed_precision != "no")
        return losses, subgroups, outputs

    def _for_the_model(self, inputs: Inputs) -> Inputs:
        return {key: value for key, value in inputs.items() if all(key != each.key for each in self._own_columns)}

    def compute_loss(
        self, model: nn.Module, inputs: Inputs, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        """In training, this micro-batch's part of the step's risk. In evaluation, the mean loss."""
        single, subgroups, outputs = self._evaluate_batch(model, inputs)
        losses = self._grouped(single)
        if model.training:
            loss = self._criterion(
                losses.values,
                sample_weight=losses.weights,
                subgroups=subgroups,
                baseline=self._baseline_of(single, inputs),
                # A step without targets has a gradient of 0 over any denominator.
                total_weight=None if num_items_in_batch is None else max(int(num_items_in_batch), 1),
            )
        else:
            loss = losses.mean()
            if self._held_out is not None:
                self._held_out.add(losses, subgroups, self._hits(single, inputs, outputs))
        return (loss, outputs) if return_outputs else loss

    def _baseline_of(self, losses: Losses, inputs: Inputs) -> Tensor | None:
        if self._baseline is None:
            return None
        shifts = bool(self._shifts) and "shift_labels" not in inputs
        return self._baseline.beside(losses, inputs, shifts=shifts, per_row=self._per_row)

    def _hits(self, losses: Losses, inputs: Inputs, outputs: Any) -> Tensor | None:
        """What the subgroups' accuracies are means of; None if there are no subgroups or no classes."""
        hits = None if self._column is None else hits_of(outputs, self._targets(inputs))
        return None if hits is None else self._grouped(losses._replace(values=hits)).values

    def prediction_step(self, model: nn.Module, inputs: Inputs, *arguments: Any, **keywords: Any) -> Any:
        labelled = bool(self.label_names) and all(inputs.get(name) is not None for name in self.label_names)
        return super().prediction_step(
            model, inputs if labelled else self._for_the_model(inputs), *arguments, **keywords
        )

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> Any:
        """Adds the risk of all the held-out losses, and each subgroup's mean."""
        held_out = self._held_out = HeldOut(self.accelerator)
        try:
            output: Any = super().evaluation_loop(
                dataloader, description, prediction_loss_only, ignore_keys, metric_key_prefix
            )
        finally:
            self._held_out = None
        if held_out.is_fully_masked:
            warnings.warn(f"This evaluation has no loss. {_NO_TARGETS}", DataWarning, stacklevel=2)
        optimizer = self._bare_optimizer
        metrics = held_out.metrics(optimizer._risk if isinstance(optimizer, DoubleStep) else self._risk, self._column)
        named = {f"{metric_key_prefix}_{name}": value for name, value in metrics.items()}
        output.metrics.update(named)
        self._added_metrics.update(named)
        return output

    def hyperparameter_search(
        self, hp_space: Any = None, compute_objective: Any = None, *arguments: Any, **keywords: Any
    ) -> Any:
        """The default objective is the sum of the metrics of ``compute_metrics``, and without those ``eval_risk``."""
        objective = compute_objective or self._search_objective
        return super().hyperparameter_search(hp_space, objective, *arguments, **keywords)

    def _search_objective(self, metrics: dict[str, float]) -> float:
        """The Trainer's own would add the subgroups' losses and accuracies together."""
        risks = [value for name, value in metrics.items() if name in self._added_metrics and name.endswith("_risk")]
        left_out = {*self._added_metrics, "eval_model_preparation_time"}
        others = {name: value for name, value in metrics.items() if name not in left_out}
        return default_compute_objective(others | {"eval_loss": sum(risks)} if risks else others)

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        super()._save_optimizer_and_scheduler(output_dir)
        if self.args.should_save:
            saved = {"objective": self._objective(), "criterion": self._criterion.state_dict()}
            torch.save(saved, Path(output_dir, _CRITERION_FILE))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if checkpoint is None:
            return
        path = Path(checkpoint, _CRITERION_FILE)
        saved = torch.load(path, map_location="cpu", weights_only=True) if path.exists() else None
        if saved is not None and saved["objective"] == self._objective():
            self._criterion.load_state_dict(saved["criterion"])
        elif not isinstance(self._risk, Mean):
            found = f"has no {_CRITERION_FILE}" if saved is None else f"was saved with {saved['objective']}"
            warnings.warn(f"{checkpoint} {found}, so the risk's state starts anew.", DataWarning, stacklevel=2)

    def _objective(self) -> dict[str, Any]:
        """What the criterion's state means."""
        names = list(map(str, self._column.names)) if self._column and self._risk._uses_subgroups else None
        return {"subgroup_names": names, "per_row": self._per_row, "window": self._criterion.window}
