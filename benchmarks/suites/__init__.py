"""One module per method or interface."""
