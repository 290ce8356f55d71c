"""Gives what Shoal writes the readers of the file that it replaces or belongs to, and no others."""

import os
import stat
from contextlib import suppress
from pathlib import Path

ACCESS_LIST = "system.posix_acl_access"


def _copy_access_list(model: Path, path: Path) -> None:
    """Where a file has such a list, its mode alone overstates what its group may do."""
    if hasattr(os, "getxattr"):
        with suppress(OSError):
            os.removexattr(path, ACCESS_LIST)  # One inherited from the folder.
        with suppress(OSError):
            os.setxattr(path, ACCESS_LIST, os.getxattr(model, ACCESS_LIST))


def copy_access(model: Path, path: Path) -> None:
    """Give a file or folder the owner, group and mode of the file `model`, as far as this user may."""
    wanted = model.stat()
    mode = wanted.st_mode & 0o666
    for owner in (wanted.st_uid, -1):  # Only root may give a file away.
        with suppress(OSError):
            os.chown(path, owner, wanted.st_gid)
            break
    if path.stat().st_gid != wanted.st_gid:  # Another group gets no more than everyone does.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    elif not path.is_dir():
        _copy_access_list(model, path)
    if path.is_dir():
        mode |= stat.S_IRWXU | (mode & 0o444) >> 2  # Whoever may read it may enter it.
    with suppress(PermissionError):  # Some file systems have no modes.
        path.chmod(mode)
