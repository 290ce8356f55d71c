"""Slow, obvious implementations. Nothing here imports shoal."""
