"""Spectral clustering with propagated neighbours. Start at `method`."""
