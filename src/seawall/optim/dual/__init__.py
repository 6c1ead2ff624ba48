"""Optimizers that solve the dual of a risk from mini-batches."""

__all__: list[str] = []
