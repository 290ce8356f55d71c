"""Finished runs, saved beside the database until it can be written.

Every run passes through here, so a lock or a kill loses nothing. A waiting run is a folder: one Arrow stream
per table, and a manifest with their checksums.
"""

import re
import time
from contextlib import AbstractContextManager
from pathlib import Path

from shoal.folders import working_folder


def waiting_folders(db: Path) -> list[Path]:
    """Oldest first. A copy or an archive under a longer name is the user's, and is left alone."""
    if not db.parent.is_dir():
        return []
    pattern = re.compile(re.escape(db.name) + r"\.waiting-\d+-[0-9a-f]{32}")
    return sorted(path for path in db.parent.iterdir() if pattern.fullmatch(path.name) and path.is_dir())


def partial_folder(db: Path) -> AbstractContextManager[Path]:
    """A private working folder beside the database. DuckDB cannot write a database in one with `?` in its name."""
    return working_folder(db.parent, f"{db.name.replace('?', '_')}.partial")


def waiting_name(db: Path, command_id: str) -> Path:
    return db.with_name(f"{db.name}.waiting-{time.time_ns()}-{command_id}")


def named_command(folder: Path) -> str:
    return folder.name.rsplit("-", 1)[1]


def damaged_name(db: Path, folder: Path) -> Path:
    return db.with_name(f"{db.name}.damaged-{time.time_ns()}-{named_command(folder)}")
