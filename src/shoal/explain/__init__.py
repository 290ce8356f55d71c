"""Says what each cluster is: in a sentence, or as a SQL expression."""
