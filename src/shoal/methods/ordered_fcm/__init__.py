"""Sequences into ordered phases. Start at `estimator`."""
