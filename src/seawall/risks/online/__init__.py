"""Risks estimated from a stream of mini-batches."""

from seawall.risks.online._online_risk import OnlineRisk

__all__ = ["OnlineRisk"]
