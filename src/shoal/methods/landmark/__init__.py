"""Spectral clustering through landmarks. Start at `estimator`."""
