"""Tells a DuckDB file by its header. DuckDB itself would open a CSV or Parquet file as a database in memory."""

from pathlib import Path


def is_duckdb_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"
