"""The steps around a method, and the runners that cache and record them."""

import shoal.serving  # noqa: F401  (turns Prefect's telemetry off before any task imports it)
