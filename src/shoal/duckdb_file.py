"""Tells a DuckDB file by its header, before DuckDB sees it.

DuckDB would open a CSV or Parquet file as a database in memory, where a run would vanish, and would fetch an
extension to open another kind of database.
"""

from pathlib import Path


def is_duckdb_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"
