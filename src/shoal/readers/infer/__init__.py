"""Decides from the first rows what each column is for. Start at `planner`."""
