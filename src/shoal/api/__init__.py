"""The commands as Python functions. `functions` has them, and `result` what they return."""
