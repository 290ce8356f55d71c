"""Graphs of landmarks: their affinities, spectra and cuts."""
