"""Brings a database of an earlier format up to date.

Tables, columns and views follow from `schemas`. A format's own module only moves and fills in rows.
"""

from pathlib import Path

from duckdb import DuckDBPyConnection as Connection

from shoal.errors import InputError
from shoal.schemas.tables import FORMAT_VERSION, TABLES
from shoal.schemas.views import VIEWS
from shoal.store.migrations import to_format_2
from shoal.store.migrations.layout import complete_tables, make_views, stored_columns

NO_FORMAT = 0  # Of a database that Shoal has not written to.
STEPS = {1: to_format_2}  # By the format that each starts from.


def stored_format(connection: Connection, path: Path) -> int:
    """Raises if this release cannot use it."""
    if "shoal_format" not in stored_columns(connection):
        return NO_FORMAT
    [(version,)] = connection.execute("SELECT max(version) FROM shoal_format").fetchall()
    if version is None or version <= NO_FORMAT:
        raise InputError(f"{path} is damaged: its table shoal_format gives no version")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, newer than this Shoal's {FORMAT_VERSION}: upgrade Shoal")
    return int(version)


def check_names_are_free(connection: Connection, path: Path, version: int) -> None:
    """A user's own table or view is never taken for one that Shoal has yet to add."""
    if version == FORMAT_VERSION:
        return
    added = {*TABLES, *VIEWS} - (STEPS[version].NAMES_BEFORE if version != NO_FORMAT else set())
    if taken := added & stored_columns(connection).keys():
        raise InputError(f"{path} has a table {min(taken)!r} that is not Shoal's: rename it, or name another with --db")


def upgrade(connection: Connection, version: int) -> None:
    """Inside the caller's transaction."""
    complete_tables(connection)
    if version != NO_FORMAT:
        for earlier in range(version, FORMAT_VERSION):
            STEPS[earlier].migrate(connection)
    make_views(connection)
    connection.execute(f"DELETE FROM shoal_format; INSERT INTO shoal_format VALUES ({FORMAT_VERSION})")
