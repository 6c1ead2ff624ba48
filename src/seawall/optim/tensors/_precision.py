"""Matrix products in full single precision, whatever the program has chosen for its model."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch


@contextmanager
def full_precision() -> Iterator[None]:
    """No TF32 or bfloat16 inside float32 products. The setting is the whole process's, so keep the block short."""
    backends: list[Any] = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    chosen = [backend.fp32_precision for backend in backends]
    if set(chosen) <= {"ieee", "none"}:
        yield
        return
    # torch has an older switch too, and raises where the two disagree. It cannot be read once they do.
    older = None
    with suppress(RuntimeError):
        older = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("highest")
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        yield
    finally:
        if older is not None:
            torch.set_float32_matmul_precision(older)
        for backend, precision in zip(backends, chosen, strict=True):
            backend.fp32_precision = "none"  # a choice that was inherited stays so
            if backend.fp32_precision != precision:
                backend.fp32_precision = precision
