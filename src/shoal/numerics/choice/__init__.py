"""Scores proposed partitions, all on one sample in one space."""
