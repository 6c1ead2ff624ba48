"""Robust training with Hugging Face's Trainer."""

from importlib.util import find_spec

if missing := [name for name in ("transformers", "accelerate") if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f"{__name__} needs {' and '.join(missing)}. Install seawall with its extra: pip install '.[hugging-face]'.",
        name=missing[0],
    )

from seawall.integrations.hugging_face._trainer import RiskTrainer

__all__ = ["RiskTrainer"]
