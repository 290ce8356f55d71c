"""Serves the example schedules: `python deployments/serve.py` is `shoal serve` on these job files."""

from pathlib import Path

from shoal.flows.serving import serve_jobs

CONFIG = Path(__file__).parent.parent / "config"

if __name__ == "__main__":
    serve_jobs([CONFIG / "shape.toml", CONFIG / "predict.toml"], port=4200)
