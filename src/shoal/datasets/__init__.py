"""Seeded synthetic data with known truth: see `curves`, `points` and `sequences`."""
