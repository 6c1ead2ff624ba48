"""The Trainer's settings and versions that would silently change what is minimised."""

import transformers
from torch.optim import Optimizer
from transformers import Trainer

from seawall._core import InputError
from seawall.optim.dual import DoubleStep
from seawall.optim.steepest import DROSD, FixedLength

# RiskTrainer overrides or calls these. An override that is never called would lose subgroups or state unseen.
_PRIVATE_NAMES = (
    "_get_dataloader",
    "_inner_training_loop",
    "_load_optimizer_and_scheduler",
    "_prepare_inputs",
    "_save_optimizer_and_scheduler",
    "_set_signature_columns_if_needed",
    "loss_is_scaled_for_ga",
)


def check_private_names() -> None:
    missing = [name for name in _PRIVATE_NAMES if not hasattr(Trainer, name)]
    if missing:
        raise ImportError(
            f"RiskTrainer builds on the Trainer's {', '.join(missing)}, which transformers {transformers.__version__} "
            "lacks. Upgrade seawall, or install the tested version: pip install 'transformers==5.27.*'."
        )


def needs_micro_batches(trainer: Trainer, optimizer: Optimizer) -> bool:
    """Whether it measures the spread among a step's micro-batches, with no other rank to stand in for one."""
    return isinstance(optimizer, DROSD) and optimizer._rule._spread() is not None and trainer.args.world_size == 1


def check_trainer(trainer: Trainer) -> None:
    if trainer.compute_loss_func is not None or trainer.args.label_smoothing_factor:
        raise InputError(
            "compute_loss_func and label_smoothing_factor give one loss for a whole batch. "
            "Pass loss_fn=, which returns one for each target."
        )
    if trainer.args.n_gpu > 1:
        raise InputError("RiskTrainer does not support nn.DataParallel. Use torchrun, with one process for each GPU.")
    if trainer.get_tp_size() * trainer.get_cp_size() * trainer.get_sp_size() > 1:
        raise InputError("RiskTrainer needs each rank to have rows of its own. Use data parallelism alone.")


def check_optimizer(trainer: Trainer, optimizer: Optimizer) -> None:
    name = type(optimizer).__name__
    if not isinstance(optimizer, DoubleStep | DROSD):
        return
    if trainer.is_deepspeed_enabled:
        raise InputError(f"DeepSpeed flattens the parameters that {name} needs whole. Use torchrun without it.")
    if isinstance(optimizer, DoubleStep) and trainer.accelerator.scaler is not None:
        raise InputError(
            f"{name} must evaluate its batch itself, which fp16's loss scaler does not allow. Use bf16=True, "
            "or use risk= with DROSD or any torch optimizer."
        )
    if needs_micro_batches(trainer, optimizer) and trainer.args.gradient_accumulation_steps < 2:
        raise InputError("This rule measures noise among micro-batches. Set gradient_accumulation_steps to 2 or more.")
    rule = optimizer._rule if isinstance(optimizer, DROSD) else None
    ignores_scale = rule is not None and (rule._curvature is None or type(rule) is FixedLength)
    if trainer.args.max_grad_norm > 0 and not ignores_scale:
        raise InputError(
            f"{name} takes its step's length from the gradient's norm, which the Trainer would clip to "
            f"{trainer.args.max_grad_norm:g}. Set max_grad_norm=0."
        )
