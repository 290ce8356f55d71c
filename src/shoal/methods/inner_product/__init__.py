"""Curves by their inner products. Start at `method`."""
