"""Clusters as the wells of a potential field. Start at `method`."""
