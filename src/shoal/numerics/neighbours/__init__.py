"""Landmarks, and the search for each row's nearest."""
