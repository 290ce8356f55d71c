"""Turns the rows into items: `survey` is the first pass; `points`, `curves` and `sequences` the second."""
