"""Brings rows and curves into a space where distance means something."""
