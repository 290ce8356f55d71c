"""Job options, checks on input and results, and the database's tables."""
