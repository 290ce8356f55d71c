"""Runs steps on blocks: in threads, as cached Prefect tasks, or on Dask."""
