"""A new model from a few fresh labels."""

from seawall.workflow.adapt._adapt import adapt_model
