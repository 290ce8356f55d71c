"""Density fields on a sparse grid, which data-field and propagation share."""
