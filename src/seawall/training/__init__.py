"""Tools for a training loop."""

from seawall.training._head import Refit, refit_head
from seawall.training._perturbed import sinkhorn_losses, wasserstein_losses
from seawall.training._sampler import SubgroupSampler
