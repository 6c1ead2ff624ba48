"""What every adapter logs."""

from seawall.integrations.logs._figures import subgroup_figures
