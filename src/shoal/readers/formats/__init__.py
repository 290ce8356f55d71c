"""Every file format as named columns of cells, read chunk by chunk."""
