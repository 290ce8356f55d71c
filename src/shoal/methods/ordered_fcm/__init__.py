"""Sequences into ordered phases. Start at `method`."""
