"""Where a model fails, from its held-out losses."""
