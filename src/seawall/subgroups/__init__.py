"""Who belongs where."""

from seawall.subgroups._membership import Membership, strata_of
