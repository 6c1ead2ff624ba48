"""Argument checks, errors and immutable values that every other folder builds on."""
