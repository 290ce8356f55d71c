"""One chain per kind of job: ingest, prepare, build the matrix, solve, assign, describe, validate, persist.

`curves`, `points`, `segment` and `predict` are the chains. `stages` lists each method's matrix, solve and assign
steps. `orchestrated` makes the chains Prefect flows, and `launch` runs a job with or without Prefect.
"""

import shoal.serving  # noqa: F401  (turns Prefect's telemetry off before any flow imports it)
