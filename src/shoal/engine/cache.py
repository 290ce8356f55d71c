"""The cache's folders and its size cap."""

import time
from contextlib import suppress
from pathlib import Path

from shoal.folders import started_at, sweep_folders
from shoal.home import home_folder

RUN_PREFIX = "run"
CLOCK_SLACK = 0.1  # Files are stamped by a coarser clock than `time.time`.


def values_folder() -> Path:
    return home_folder("cache", "values")


def records_folder() -> Path:
    """Prefect's records, which map a task's key to the values it made."""
    return home_folder("cache", "records")


def scratch_folder() -> Path:
    return home_folder("scratch")


def trim_cache(limit: int) -> tuple[int, int]:
    """Drop what was used longest ago, but nothing a live run has used. Returns the bytes freed and left."""
    live = [started_at(folder) - CLOCK_SLACK for folder in sweep_folders(scratch_folder(), RUN_PREFIX)]
    cutoff = min(live, default=time.time())
    files = []
    for path in (*values_folder().iterdir(), *records_folder().iterdir()):
        with suppress(FileNotFoundError):
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    total = left = sum(size for _, size, _ in files)
    for _, size, path in sorted(files):
        if left <= limit:
            break
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < cutoff:
                path.unlink()
                left -= size
    return total - left, left
