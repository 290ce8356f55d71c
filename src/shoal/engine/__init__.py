"""Runs steps on blocks: the runners, and the cache's keys and values. `serving` adds Prefect and Dask."""
