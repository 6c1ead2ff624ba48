"""Distributionally robust training: replace an average by its worst case over nearby distributions."""
