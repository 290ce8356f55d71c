"""Finished runs, saved beside the database until it can be written.

Every run passes through here, so a lock or a kill loses nothing. A waiting run is a folder: one Arrow stream
per table, and a manifest with their checksums.
"""

import time
from pathlib import Path


def waiting_folders(db: Path) -> list[Path]:
    """Oldest first."""
    prefix = f"{db.name}.waiting-"
    return sorted(path for path in db.parent.iterdir() if path.name.startswith(prefix)) if db.parent.is_dir() else []


def waiting_name(db: Path, command_id: str) -> Path:
    return db.with_name(f"{db.name}.waiting-{time.time_ns()}-{command_id}")
