"""Who belongs where."""

from seawall.subgroups._attribute import Attribute
from seawall.subgroups._grouping import MAX_SUBGROUPS, MIN_ROWS, Grouping, too_many_subgroups
from seawall.subgroups._membership import Membership, as_labels, numbered, strata_of
from seawall.subgroups._subgroups import Subgroups, as_membership, columns_of, families_among, read_membership
