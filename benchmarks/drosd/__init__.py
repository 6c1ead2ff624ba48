"""Benchmarks of DROSD and the polar factor."""
