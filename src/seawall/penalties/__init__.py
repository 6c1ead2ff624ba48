"""Penalties on the coefficients of a linear model."""

from seawall.penalties._elastic_net import ElasticNet
from seawall.penalties._penalty import Penalty
from seawall.penalties._ridge import Ridge
