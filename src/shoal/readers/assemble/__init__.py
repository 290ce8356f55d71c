"""Turns rows into items. `shares` and `survey` are the first pass; `points`, `curves` and `sequences` the second."""
