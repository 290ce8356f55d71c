"""Working folders that outlive no process: what a killed one leaves, the next one removes."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from shoal.permissions import copy_access

ABANDONED_AFTER = 24 * 3600  # For folders of other machines, whose processes cannot be seen from here.


def _machine() -> str:
    return uuid.uuid5(uuid.NAMESPACE_DNS, os.uname().nodename).hex[:8]


def _in_use(folder: Path) -> bool:
    machine, pid, _ = folder.name.rsplit("-", 3)[1:]
    made = folder.stat().st_mtime
    if machine != _machine():
        return time.time() - made < ABANDONED_AFTER
    try:
        process = psutil.Process(int(pid))
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= made + 5
    except psutil.NoSuchProcess:
        return False


def sweep_folders(parent: Path, prefix: str) -> list[Path]:
    """Remove the abandoned working folders, and list those in use."""
    in_use = []
    for folder in parent.iterdir():
        if re.fullmatch(re.escape(prefix) + r"-[0-9a-f]{8}-\d+-\d+", folder.name):
            with suppress(FileNotFoundError):
                if _in_use(folder):
                    in_use.append(folder)
                else:
                    shutil.rmtree(folder, ignore_errors=True)
    return in_use


def started_at(folder: Path) -> float:
    return int(folder.name.rsplit("-", 1)[1]) / 1e9


@contextmanager
def working_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """It is private, so what is written in it is never exposed."""
    sweep_folders(parent, prefix)
    folder = parent / f"{prefix}-{_machine()}-{os.getpid()}-{time.time_ns()}"
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def flush_to_disk(path: Path) -> None:
    """Make a file, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[Path]:
    """A temporary name that becomes `path` only if the block succeeds, so readers never see half a file.

    A file that was there keeps its owner, group and mode. A new one takes those of `like`, if that is given.
    """
    with working_folder(path.parent, ".partial") as folder:
        partial = folder / "file"  # With no suffix, so that no reader's pattern matches it.
        yield partial
        flush_to_disk(partial)
        if model := path if path.exists() else like:
            copy_access(model, partial)
        partial.replace(path)
