"""One flow per kind of job. `orchestrated` makes them Prefect flows; `launch` runs a job either way."""

import shoal.serving  # noqa: F401  (turns Prefect's telemetry off before any flow imports it)
