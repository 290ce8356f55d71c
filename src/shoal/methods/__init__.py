"""The clustering methods. They know arrays only."""
