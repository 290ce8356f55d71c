"""Prefect and Dask: steps as their tasks, the servers that Shoal starts or finds, and `shoal serve`'s schedules."""

import os

# Prefect calls home unless it is told not to before its first import.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
