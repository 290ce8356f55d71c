"""Tells apart the ways in which storing a run can fail."""

import re

import duckdb

_DAMAGE = re.compile(
    r"([\w ]+ Error: )?(Corrupt(ed)? (?!temporary|Parquet)|Could not read enough bytes|Failed to deserialize)"
)


def is_damage(error: BaseException) -> bool:
    """Whether DuckDB found the database file cut short or changed."""
    return isinstance(error, duckdb.Error) and _DAMAGE.match(str(error)) is not None


def is_machine_fault(error: BaseException) -> bool:
    """Such as a full disk or too little memory: it says nothing about the run, and may pass."""
    return isinstance(error, OSError | MemoryError | SystemError | duckdb.OperationalError | duckdb.FatalException)
