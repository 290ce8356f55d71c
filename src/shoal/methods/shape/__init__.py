"""Curves by their form or their timing. Start at `method`."""
