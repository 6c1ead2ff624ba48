"""Benchmarks of the online risk and the double-step optimizers."""
