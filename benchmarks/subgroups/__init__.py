"""The worst subgroup's accuracy, beside balancing and fairlearn."""
