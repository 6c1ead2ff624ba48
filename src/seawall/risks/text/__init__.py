"""Risks as they are written on the command line."""

from seawall.risks.text._parse import parse_risk
