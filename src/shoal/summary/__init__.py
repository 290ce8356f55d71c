"""What a command says when it ends, for the terminal and for Prefect's artifact."""
