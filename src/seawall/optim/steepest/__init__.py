"""Steepest descent that is robust to noise in the gradient."""

__all__: list[str] = []
