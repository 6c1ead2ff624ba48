"""The jobs on tables. It imports none, since predicting needs no torch."""
