"""Who belongs where."""

from seawall.subgroups._attribute import RARE_VALUES, Attribute, Privacy
from seawall.subgroups._grouping import MAX_SUBGROUPS, MIN_ROWS, Grouping, check_subgroup_count
from seawall.subgroups._membership import Membership, as_labels, numbered, strata_of
from seawall.subgroups._privacy import FEWEST_SHARING_ROWS, private_bounds, private_point
from seawall.subgroups._subgroups import Subgroups, as_membership, columns_of, families_among, read_membership
