"""Optimizers that solve the dual of a risk from mini-batches."""

from seawall.optim.dual._double_step import DoubleStep
from seawall.optim.dual._evaluation import LossFunction, read_chunks
from seawall.optim.dual._momentum import DoubleMomentum
from seawall.optim.dual._sgd import DoubleSGD
from seawall.optim.dual._spider import DoubleSpider

__all__ = ["DoubleMomentum", "DoubleSGD", "DoubleSpider"]
