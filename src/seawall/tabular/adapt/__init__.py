"""A new model from a few fresh labels."""

from seawall.tabular.adapt._adapt import adapt_model
