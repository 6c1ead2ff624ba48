"""Tools for a training loop."""

from seawall.training._perturbed import sinkhorn_losses, wasserstein_losses
