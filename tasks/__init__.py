"""The steps around a method, and the runners that cache and record them."""
