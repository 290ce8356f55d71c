"""Moves the waiting runs into the database, oldest first, so that none blocks the rest and none loads twice."""

import logging
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import psutil
from duckdb import DuckDBPyConnection as Connection

from shoal.duckdb_file import THREAD_BYTES
from shoal.engine.threads import thread_count
from shoal.errors import is_interruption
from shoal.permissions import copy_access
from shoal.store.database import transaction
from shoal.store.export import holds_export, record_export
from shoal.store.faults import is_damage, is_machine_fault
from shoal.store.loading import load_command
from shoal.store.saving import DamagedRunError, Manifest, read_batches, read_manifest
from shoal.store.waiting import damaged_name, named_command, waiting_folders

MEMORY_BYTES = 600_000_000  # Inserts stream; more would only be held, not used.
NO_LIMITS = "RESET memory_limit; RESET threads"

log = logging.getLogger("shoal")


def _insert_within(connection: Connection, memory: int, folder: Path, manifest: Manifest) -> None:
    """The limit ends before the checkpoint, which may rewrite earlier runs' wide rows and cannot be tried again."""
    threads = min(thread_count(), MEMORY_BYTES // THREAD_BYTES)
    connection.execute(f"SET threads = {threads}; SET memory_limit = '{memory}B'")
    load_command(connection, folder, manifest)
    connection.execute(NO_LIMITS)


def _commit_run(connection: Connection, db: Path, folder: Path, manifest: Manifest, run: dict[str, Any]) -> None:
    """DuckDB holds a fixed number of rows at a time, so very wide ones need more memory. They get it by steps."""
    memory, export = MEMORY_BYTES, _export_folder(manifest)
    while True:
        try:
            with transaction(connection):
                _insert_within(connection, memory, folder, manifest)
                connection.execute("INSERT INTO shoal_commands (command_id) VALUES (?)", [run["command_id"]])
                record_export(connection, db, run["job"], run["kind"], export)
            return
        except duckdb.OutOfMemoryException:
            committed = _is_loaded(connection, run["command_id"])
            if committed or memory > psutil.virtual_memory().available // 2:
                raise
            memory *= 2


def _is_loaded(connection: Connection, command_id: str) -> bool:
    return bool(connection.execute("FROM shoal_commands WHERE command_id = ?", [command_id]).fetchall())


def _export_folder(manifest: Manifest) -> str | None:
    """Nothing vouches for the path in a manifest without a seal, unless there is an export already."""
    if manifest.export is None or manifest.seal is not None or holds_export(manifest.export):
        return manifest.export
    log.warning("The export to %s is left to the job's next run.", manifest.export)
    return None


def _load_folder(connection: Connection, db: Path, folder: Path, held_up: dict[str, Exception]) -> None:
    """`held_up` has the jobs of which an earlier run met a fault of the machine."""
    try:
        manifest = read_manifest(folder)
    except DamagedRunError:
        if _is_loaded(connection, named_command(folder)):  # A kill cut its removal short.
            return
        raise
    [first] = next(read_batches(folder, "runs")).slice(0, 1).to_pylist()
    job = first["job"]
    if _is_loaded(connection, first["command_id"]):
        if manifest.format == 1:  # Its release did not record that an export was due.
            with transaction(connection):
                record_export(connection, db, job, first["kind"], _export_folder(manifest))
        return
    if job in held_up:  # Or the older run would later take the newer one's place as the latest.
        raise held_up[job]
    try:
        _commit_run(connection, db, folder, manifest, first)
    except Exception as error:
        if is_machine_fault(error):
            held_up[job] = error
        raise


def _set_aside(db: Path, folder: Path) -> None:
    aside = folder.rename(damaged_name(db, folder))
    copy_access(db, aside)
    log.warning("%s is damaged and cannot be loaded; it is now %s. Run that job again.", folder, aside.name)


def load_waiting(connection: Connection, db: Path) -> dict[Path, Exception]:
    """Returns the folders that still wait, and why. The caller's write connection keeps other loaders out."""
    left: dict[Path, Exception] = {}
    held_up: dict[str, Exception] = {}
    for folder in waiting_folders(db):
        try:
            _load_folder(connection, db, folder, held_up)
            shutil.rmtree(folder, ignore_errors=True)  # What stays is known to be loaded.
        except DamagedRunError as error:
            try:
                _set_aside(db, folder)
            except OSError:
                left[folder] = error
        except Exception as error:
            if is_interruption(error) or is_damage(error):
                raise
            left[folder] = error
    if left:
        with suppress(duckdb.Error):  # The fault that broke the connection is the one to report.
            connection.execute(NO_LIMITS)
    return left
