"""Spectral clustering through landmarks. Start at `method`."""
